"""Rewrites the engine's error messages about SQL that this package generated, which the user has never seen."""

import re

USER_STATEMENT = "<sql>"  # The name of a statement whose text is the user's.

_LOCATION = re.compile(r"<(?P<statement>[\w ]+(?:\(\))?)>:\d+:\d+: ")
_EXCERPT = re.compile(r"\n *\d+ \| (?P<line>.*)\n *\| (?P<indent> *)(?P<carets>\^+)")
_GENERATED_FUNCTION = re.compile(r"(?<=function ')\$(\w*)_\d+(?=')|`\$(\w*)_\d+`(?=\()")


def _restore_function_names(text: str) -> str:
    return _GENERATED_FUNCTION.sub(lambda match: match[1] or match[2] or "", text)


def _format_fragment(excerpt: re.Match[str]) -> str:
    """The marked part of the excerpt, if it is an expression that the user could recognize."""
    fragment = _restore_function_names(excerpt["line"][len(excerpt["indent"]) :][: len(excerpt["carets"])])
    is_expression = "(" in fragment or " " in fragment
    is_generated = "`$" in fragment or fragment.startswith(("SELECT", "INSERT", "EXECUTE", "SET "))
    return f"\n    in {fragment.replace('`', '')}" if is_expression and not is_generated else ""


def hide_generated_sql(message: str) -> str:
    """Replaces the position with the user's call, for a statement that is named after it, such as `<select()>`."""
    location = _LOCATION.match(message)
    if location and f"<{location['statement']}>" != USER_STATEMENT:
        call = f"{location['statement']}: " if location["statement"].endswith("()") else ""
        message = call + _EXCERPT.sub(_format_fragment, message[location.end() :], count=1)
    return _restore_function_names(message)


def find_function_name(message: str) -> str | None:
    """The SQL function that a job's error names. An invalid result has no traceback that leads to it."""
    match = re.search(r"function '([^']+)'", _restore_function_names(message))
    return match[1] if match else None
