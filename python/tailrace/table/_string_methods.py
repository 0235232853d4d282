"""The string methods of Expression."""

from __future__ import annotations

from typing import Any, Self

from tailrace.table._node import Node, Scope
from tailrace.table._properties import UnaryProperty
from tailrace.table.types import CharType, VarCharType


def _default_to_space(character: Any) -> Any:
    return " " if character is None else character


def _keep_max_length[N: Node](operand: Node, substring: N) -> N:
    """In the Table API a substring keeps its operand's maximum length, whereas SQL returns a STRING."""

    def render(scope: Scope) -> str:
        operand_type = scope.infer_type(operand, operand._render(scope))
        if not isinstance(operand_type, CharType | VarCharType) or not operand_type.length:
            return substring._render(scope)
        return f"CAST({substring._render(scope)} AS VARCHAR({operand_type.length}))"

    return substring._build(str(substring), render)


class StringMethods(Node):
    char_length = UnaryProperty("CHAR_LENGTH", "charLength")
    upper_case = UnaryProperty("UPPER", "upper")
    lower_case = UnaryProperty("LOWER", "lower")
    init_cap = UnaryProperty("INITCAP", "initCap")
    from_base64 = UnaryProperty("FROM_BASE64")
    to_base64 = UnaryProperty("TO_BASE64")
    ascii = UnaryProperty("ASCII")
    chr = UnaryProperty("CHR")
    reverse = UnaryProperty("REVERSE")
    bin = UnaryProperty("BIN")
    hex = UnaryProperty("HEX")
    unhex = UnaryProperty("UNHEX")
    is_valid_utf8 = UnaryProperty("IS_VALID_UTF8")
    make_valid_utf8 = UnaryProperty("MAKE_VALID_UTF8")
    md5 = UnaryProperty("CAST(MD5({}) AS VARCHAR(32))", "md5")
    sha1 = UnaryProperty("CAST(SHA1({}) AS VARCHAR(40))", "sha1")
    sha224 = UnaryProperty("CAST(SHA224({}) AS VARCHAR(56))", "sha224")
    sha256 = UnaryProperty("CAST(SHA256({}) AS VARCHAR(64))", "sha256")
    sha384 = UnaryProperty("CAST(SHA384({}) AS VARCHAR(96))", "sha384")
    sha512 = UnaryProperty("CAST(SHA512({}) AS VARCHAR(128))", "sha512")

    def sha2(self, hash_length: Any) -> Self:
        return self._build_call("SHA2", self, hash_length)

    def concat(self, other: Any) -> Self:
        return self._build_template("concat", "({} || {})", self, other)

    def starts_with(self, start_expr: Any) -> Self:
        return self._build_call("STARTSWITH", self, start_expr)

    def ends_with(self, end_expr: Any) -> Self:
        return self._build_call("ENDSWITH", self, end_expr)

    def substring(self, begin_index: Any, length: Any = None) -> Self:
        return self._build_optional_call("SUBSTRING", self, begin_index, length)

    def substr(self, begin_index: Any, length: Any = None) -> Self:
        return self._build_optional_call("SUBSTR", self, begin_index, length)

    def trim_leading(self, character: Any = None) -> Self:
        return self._build_template("trim", "TRIM(LEADING {} FROM {})", _default_to_space(character), self)

    def trim_trailing(self, character: Any = None) -> Self:
        return self._build_template("trim", "TRIM(TRAILING {} FROM {})", _default_to_space(character), self)

    def trim(self, character: Any = None) -> Self:
        return self._build_template("trim", "TRIM(BOTH {} FROM {})", _default_to_space(character), self)

    def ltrim(self, trim_str: Any = None) -> Self:
        return self._build_optional_call("LTRIM", self, trim_str)

    def rtrim(self, trim_str: Any = None) -> Self:
        return self._build_optional_call("RTRIM", self, trim_str)

    def btrim(self, trim_str: Any = None) -> Self:
        return self._build_optional_call("BTRIM", self, trim_str)

    def replace(self, search: Any = None, replacement: Any = None) -> Self:
        return self._build_optional_call("REPLACE", self, search, replacement)

    def translate(self, from_str: Any, to_str: Any) -> Self:
        return self._build_call("TRANSLATE", self, from_str, to_str)

    def like(self, pattern: Any = None, escape: Any = None) -> Self:
        return (
            self._build_template("like", "({} LIKE {})", self, pattern)
            if escape is None
            else self._build_template("like", "({} LIKE {} ESCAPE {})", self, pattern, escape)
        )

    def similar(self, pattern: Any = None) -> Self:
        return self._build_template("similar", "({} SIMILAR TO {})", self, pattern)

    def position(self, haystack: Any = None) -> Self:
        return self._build_template("position", "POSITION({} IN {})", self, haystack)

    def lpad(self, length: Any, pad: Any) -> Self:
        return self._build_call("LPAD", self, length, pad)

    def rpad(self, length: Any, pad: Any) -> Self:
        return self._build_call("RPAD", self, length, pad)

    def overlay(self, new_string: Any, starting: Any, length: Any = None) -> Self:
        return (
            self._build_template("overlay", "OVERLAY({} PLACING {} FROM {})", self, new_string, starting)
            if length is None
            else self._build_template(
                "overlay", "OVERLAY({} PLACING {} FROM {} FOR {})", self, new_string, starting, length
            )
        )

    def regexp(self, regex: Any) -> Self:
        return self._build_call("REGEXP", self, regex)

    def regexp_count(self, regex: Any) -> Self:
        return self._build_call("REGEXP_COUNT", self, regex)

    def regexp_replace(self, regex: Any, replacement: Any) -> Self:
        return self._build_call("REGEXP_REPLACE", self, regex, replacement)

    def regexp_extract(self, regex: Any, extract_index: Any = None) -> Self:
        return self._build_optional_call("REGEXP_EXTRACT", self, regex, extract_index)

    def regexp_extract_all(self, regex: Any, extract_index: Any = None) -> Self:
        return self._build_optional_call("REGEXP_EXTRACT_ALL", self, regex, extract_index)

    def regexp_instr(self, regex: Any) -> Self:
        return self._build_call("REGEXP_INSTR", self, regex)

    def regexp_substr(self, regex: Any) -> Self:
        return self._build_call("REGEXP_SUBSTR", self, regex)

    def decode(self, charset: Any) -> Self:
        return self._build_call("DECODE", self, charset)

    def encode(self, charset: Any) -> Self:
        return self._build_call("ENCODE", self, charset)

    def left(self, length: Any) -> Self:
        return _keep_max_length(self, self._build_call("LEFT", self, length))

    def right(self, length: Any) -> Self:
        return _keep_max_length(self, self._build_call("RIGHT", self, length))

    def instr(self, s: Any) -> Self:
        return self._build_call("INSTR", self, s)

    def locate(self, s: Any, pos: Any = None) -> Self:
        return self._build_optional_call("LOCATE", self, s, pos)

    def url_decode(self) -> Self:
        return self._build_call("URL_DECODE", self)

    def url_encode(self) -> Self:
        return self._build_call("URL_ENCODE", self)

    def inet_aton(self) -> Self:
        return self._build_call("INET_ATON", self)

    def inet_ntoa(self) -> Self:
        return self._build_call("INET_NTOA", self)

    def parse_url(self, part_to_extract: Any, key: Any = None) -> Self:
        return self._build_optional_call("PARSE_URL", self, part_to_extract, key)

    def printf(self, *obj: Any) -> Self:
        return self._build_call("PRINTF", self, *obj)

    def repeat(self, n: Any) -> Self:
        return self._build_call("REPEAT", self, n)

    def split(self, delimiter: Any) -> Self:
        return self._build_call("SPLIT", self, delimiter)

    def split_index(self, separator: Any, index: Any) -> Self:
        return self._build_call("SPLIT_INDEX", self, separator, index)

    def str_to_map(self, list_delimiter: Any = None, key_value_delimiter: Any = None) -> Self:
        return self._build_optional_call("STR_TO_MAP", self, list_delimiter, key_value_delimiter)

    def elt(self, expr: Any, *exprs: Any) -> Self:
        return self._build_call("ELT", self, expr, *exprs)
