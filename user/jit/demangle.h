/* Makes C++ and Rust symbols readable. */
#pragma once

/* To be freed. A name that is not mangled, or could not be expanded safely, is copied as it is. */
char *demangle(const char *name);
