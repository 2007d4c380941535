"""The page and the flame graph in Chromium, used as a person would."""
from xml.etree import ElementTree

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from browser import open_browser
from harness import eventually
from recordings import HOSTILE, exits, many_stacks, recording, report, sample, save

both = pytest.mark.parametrize("format", ["svg", "html"])


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def load(document, format, *flags):
        report(save(tmp_path, document), *flags, "-o", tmp_path / f"out.{format}")
        browser.get((tmp_path / f"out.{format}").as_uri())
    yield load
    assert browser.get_log("browser") == []


def find(browser, selector):
    return browser.find_elements(By.CSS_SELECTOR, selector)


def frames(browser):
    """The rectangles on show, by their tooltips."""
    return dict(browser.execute_script(
        "return [...document.querySelectorAll('#frames svg')].map("
        "box => [box.querySelector('title').textContent, box.querySelector('rect')])"))


def frame(browser, start):
    return next(box for title, box in frames(browser).items() if title.startswith(start))


def width(browser, start):
    return frame(browser, start).rect["width"] / frame(browser, "all:").rect["width"]


def text(browser, selector):
    return find(browser, selector)[0].get_property("textContent")


def redness(browser, name):
    red, _, blue = frame(browser, name).value_of_css_property("fill")[4:-1].split(",")
    return int(red) - int(blue)


def type_in(browser, selector, *keys):
    """An element's own send_keys() does not work in an SVG document."""
    ActionChains(browser, duration=0).click(find(browser, selector)[0]).send_keys(*keys).perform()


def press(browser, *keys):
    ActionChains(browser, duration=0).send_keys(*keys).perform()


def is_in_sight(browser, element):
    """Whether its first and last pixel would both take a click."""
    return browser.execute_script("""
        const element = arguments[0], box = element.getBoundingClientRect();
        return [[box.left + 3, box.top + 3], [box.right - 3, box.bottom - 3]].every(
            point => element.contains(document.elementFromPoint(...point)))""", element)


@pytest.fixture
def phone(browser):
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False})
    yield
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@both
def test_a_click_zooms_and_the_button_resets(browser, show, format):
    show(exits(), format)
    assert width(browser, "walk") == pytest.approx(0.25, abs=0.01)
    ActionChains(browser).move_to_element(frame(browser, "checkout")).perform()
    assert text(browser, "#status") == "checkout (cart.rb): 600 exits, 60.00%"
    frame(browser, "walk").click()
    assert width(browser, "send") == pytest.approx(1)
    assert not any(title.startswith("checkout") for title in frames(browser))
    find(browser, "#reset")[0].click()
    assert width(browser, "checkout") == pytest.approx(0.6, abs=0.01)


@both
def test_search_marks_frames_and_counts_recursion_once(browser, show, format):
    show(exits(), format)
    ActionChains(browser).click(find(browser, "#search")[0]).send_keys("WALK").perform()
    assert text(browser, "#found") == "1 function matched: 25.00% of all exits"
    assert len(find(browser, "#frames .match")) == 3
    ActionChains(browser).send_keys(Keys.BACKSPACE * 4).perform()
    assert not find(browser, "#frames .match")


@both
def test_hostile_names_are_shown_and_do_nothing(browser, show, format):
    show(recording("stacks", [sample(1, name) for name in HOSTILE], warnings=HOSTILE), format)
    for name in HOSTILE[:3]:
        frame(browser, name).click()  # an alert would make this fail
        assert frame(browser, name) and not find(browser, "img")
        find(browser, "#reset")[0].click()
    assert len(frames(browser)) == len(HOSTILE) + 1


@both
def test_a_diff_is_red_where_it_grew_and_blue_where_it_shrank(browser, show, tmp_path, format):
    base = save(tmp_path, recording("stacks", [sample(50, "gone"), sample(50, "same")]), "base")
    show(recording("stacks", [sample(50, "new"), sample(50, "same")]), format, "--diff", base)
    assert redness(browser, "gone") < -50 and redness(browser, "new") > 50
    assert abs(redness(browser, "same")) < 10
    assert "gone (cart.rb): 0 samples, 0.00%; was 50 samples, 50.00%" in frames(browser)


def test_tables_sort_filter_and_copy(browser, show):
    def column(number):
        cells = table.find_elements(By.CSS_SELECTOR, f"tr:not([hidden]) td:nth-child({number})")
        return [cell.text for cell in cells]

    show(exits(), "html")
    table = find(browser, "section:has(table)")[0]
    count, _, name = table.find_elements(By.CSS_SELECTOR, "th button")
    name.click()
    assert column(4) == ["getivar", "opt_plus", "send"]
    count.click()
    count.click()
    assert column(1) == ["50", "250", "700"]
    table.find_element(By.TAG_NAME, "input").send_keys("plus")
    assert column(1) == ["700"]
    table.find_element(By.CLASS_NAME, "copy").click()
    browser.execute_cdp_cmd("Browser.grantPermissions", {"permissions": ["clipboardReadWrite"]})
    assert browser.execute_script("return navigator.clipboard.readText()") == (
        "| exits | share | opcode |\n| --: | --: | --- |\n| 700 | 70.0% | opt\\_plus |\n")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_a_large_graph_draws_few_frames_but_zooms_to_all(browser, show):
    document = many_stacks(10000, depth=8)
    path = [frame["name"] for frame in reversed(document["stacks"][-1]["stack"])]
    show(document, "html")
    assert len(find(browser, "#frames svg")) <= 5000
    assert not any(title.startswith("leaf9999") for title in frames(browser))
    for name in path:
        browser.execute_script("arguments[0].dispatchEvent(new Event('click', {bubbles: true}))",
                               frame(browser, name + " "))
    assert width(browser, "leaf9999") == pytest.approx(1)


def test_a_frame_or_a_row_opens_its_functions_source(browser, show, tmp_path):
    (tmp_path / "cart.rb").write_text("".join(f"<b>line {n}</b>\n" for n in range(1, 100)))
    document = exits()
    show(document, "html", "--source-dir", tmp_path)

    def shown():
        return [listing.text for listing in find(browser, ".listing") if listing.is_displayed()]
    for row in document["exits"]:
        own = next(each for each in row["stack"] if each["file"] and not each.get("builtin"))
        frame(browser, own["name"]).click()
        listing, = shown()
        assert listing.startswith(f"{own['name']} (") and row["op"] in listing
        assert (f"<b>line {own['line']}</b>" in listing) == (own["file"] == "cart.rb")
        ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    for row in find(browser, "tr.opens"):
        row.click()
        assert shown()[0].startswith(row.find_elements(By.CSS_SELECTOR, ".name")[-1].text)


def test_search_can_be_exact_and_says_what_its_shares_are_of(browser, show):
    rows = [sample(20, "a", "parse"), sample(12, "b", "parse"), sample(40, "a", "unparse"),
            sample(28, "b")]
    show(recording("stacks", rows), "svg")
    type_in(browser, "#search", "parse")
    assert text(browser, "#found") == "2 functions matched: 72.00% of all samples"
    find(browser, "#exact")[0].click()
    assert text(browser, "#found") == "1 function matched: 32.00% of all samples"
    frame(browser, "b ").click()
    assert text(browser, "#found").endswith("of all samples, 30.00% of the zoomed frame")
    assert frame(browser, "parse (cart.rb): 12 samples, 12.00% of all, 30.00% of the zoomed")
    type_in(browser, "#search", "x")
    assert text(browser, "#found") == "No function matches."


def test_the_svg_shows_how_poor_a_recording_is_with_or_without_script(browser, show, tmp_path):
    show(exits(exact=False, covered_seconds=0.5, warnings=["mind the gap"], cuts={"depth": 50},
               losses={"busy": 3}), "svg")
    still = "".join(ElementTree.parse(tmp_path / "out.svg").find("*[@id='notes']").itertext())
    for part in "covering 25.0%", "mind the gap", "50 exits: the stack was too deep", "3 exits":
        assert part in still and part in text(browser, "#head")
    assert is_in_sight(browser, find(browser, "#head")[0])


@both
def test_a_diff_colours_what_got_slower_and_not_strays(browser, show, tmp_path, format):
    base = save(tmp_path, recording("stacks", [sample(90, "loop")]), "base")
    show(recording("stacks", [sample(268, "loop"), sample(2, "stray")]), format, "--diff", base)
    assert redness(browser, "loop") > 50 and abs(redness(browser, "stray")) < 10
    assert "from 90 to 270 samples (3 times as much)" in text(browser, ":root")
    find(browser, "#shares")[0].click()
    assert abs(redness(browser, "loop")) < 10
    show(recording("stacks", [sample(95, "loop")]), format, "--diff", base)
    assert "No share changed" in text(browser, "#head" if format == "svg" else "p + p")


@both
def test_frames_are_reached_by_keyboard_and_exits_have_lines(browser, show, format):
    show(exits(), format)
    type_in(browser, "#exact", Keys.TAB)
    assert text(browser, "#status") == "all: 1,000 exits, 100.00%"
    press(browser, Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER, Keys.DOWN)
    assert text(browser, "#status").startswith("opt_plus (cart.rb:3): 100 exits")
    assert width(browser, "opt_plus") == pytest.approx(1)


@both
def test_on_a_phone_shares_names_and_controls_stay_in_sight(browser, show, phone, format):
    row = sample(5, *(f"{'long' * 20}{depth}" for depth in range(90)))
    show(recording("stacks", [row]), format)
    type_in(browser, "#exact", Keys.TAB, Keys.DOWN * 80)
    for selector in "#search", "#reset", "#status .numbers":
        eventually(lambda: is_in_sight(browser, find(browser, selector)[0]))
    assert "79 (cart.rb): 5 samples, 100.00%" in text(browser, "#status")
    for cell in find(browser, "tbody tr:first-child td:not(.bar)"):
        browser.execute_script("scrollBy(0, arguments[0].getBoundingClientRect().top - 300)", cell)
        assert is_in_sight(browser, cell)


def test_lines_sort_as_numbers_and_a_filter_holds_after_back(browser, show):
    show(recording("stacks", [sample(1, (f"f{line}", line)) for line in (100, 9, 10)]), "html")
    find(browser, "section:last-of-type th.place button")[0].click()
    assert [cell.text for cell in find(browser, "section:last-of-type td.place")] == [
        "cart.rb:9", "cart.rb:10", "cart.rb:100"]
    find(browser, "section:last-of-type input")[0].send_keys("f10")
    # A page that must be told of its unloading is loaded afresh, not kept alive.
    browser.execute_script("addEventListener('unload', () => {})")
    browser.get("about:blank")
    browser.back()
    eventually(lambda: len(find(browser, "section:last-of-type tbody tr:not([hidden])")) == 2)
    find(browser, "section:last-of-type input")[0].send_keys("x")
    assert text(browser, "section:last-of-type .filtered") == "No row here matches the filter."
