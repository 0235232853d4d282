/* sanitizer_options.c: makes ASan report the trap of a failed UBSan check. See CMakeLists.txt. */

// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizer's runtime looks for this name.
[[gnu::visibility("default")]] const char *__asan_default_options(void);
const char *__asan_default_options(void) { return "handle_sigill=1"; }
// NOLINTEND(bugprone-reserved-identifier)
