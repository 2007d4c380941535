"""What the kernel says of a tracer's descriptors."""
import contextlib
import re
from pathlib import Path


def values_of(pid, field):
    """That field's values. A descriptor may close meanwhile, as the calibration's links do."""
    found = set()
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.update(re.findall(rf"^{field}:\s+(\w+)", path.read_text(), re.M))
    return found
