"""Takes the values out of an engine's error.

An error can echo the statement's literals and the warehouse's own data, quoted or not. So a word stays only if
the masked statement has it, or if engines use it in their own prose.
"""

import re

from knowledge_pipeline.sqltext.analysis import Statement

MAX_MESSAGE = 240

_PROSE = """
    a access aggregate aggregates aggregations alias aliased all allowed ambiguous an and any appear apply are
    argument arguments array as at be because between bigint binder blob bool boolean but by bytes can cancel
    canceling cannot case cast catalog char character check clause column columns compare constant contain conversion
    convert could data database dataset datatype dataverse date datetime decimal denied different digit distinct
    divide division do does double due each encountered end entry enum error evaluate exceeded exist expected explicit
    expression expressions extraneous failed field find float for format found from function functions given group
    grouping has have having identifier identifiers if in incompatible incomplete input int int32 int64 integer
    integer_literal interval invalid is its join json jsonb left limit list literal malformed many match matched
    matches maximum memory mismatch mismatched missing misuse mix more must name named near nested no nor not null
    number numeric object of on once one only operation operations operator or order out overflow parameter parameters
    parser permission position precision query quotes range read real reference referenced registered relation
    required resolve resolved result results returned right row rows same scalar schema seconds select selects session
    set side signature smallint specified start statement string string_literal struct subquery such support supported
    surround syntax table tables term text than the time timed timeout timestamp to token too transaction type types
    undefined unexpected union unique unknown unrecognized unsupported used using uuid valid value values varchar
    varying view was when where which window with without write wrong zero zone
"""
_VOCABULARY = frozenset(_PROSE.split())
_WRAPPER = re.compile(r".*?\bline \d+:\d+: |.*?USER_ERROR: (?!.*line \d)")
_NOISE = re.compile(
    r"\. (?:Expecting:|Expected:|You might need) .*"
    r"|\(in line .*|\" \(code: .*|(?<=\w)\(\d+(?:, ?\d+)?\)|In line \d+ >>.*<<"
)
_QUOTED = re.compile(r"""(?<!\w)(['"])(.*?)\1(?!\w)""")
_SIGNATURE = re.compile(r"\w+\([A-Z_, ]+\)")
_ENGINE_CODE = re.compile(r"^(?:ASX|HYR)\d{4}(?=:)")
_PIECE = re.compile(r"""\w+|[^\w .,:()'"<>=!*+/%|?-]""")
_GAPS = re.compile(r"""\?(?:[^\w'"()]*\?)+""")


def mask_error(line: str, statement: Statement) -> str:
    shown = set(re.findall(r"\w+", statement.masked.casefold()))
    hidden = {word for literal in statement.literals for word in re.findall(r"\w+", literal.casefold())}
    names = {word for word in shown if not word[0].isdigit()}

    def quoted(match: re.Match[str]) -> str:
        words = set(re.findall(r"\w+", match[2].casefold()))
        is_signature = _SIGNATURE.fullmatch(match[2]) and words <= names | _VOCABULARY  # its words are judged below
        return match[0] if is_signature or (words and words <= names) else f"{match[1]}?{match[1]}"

    def piece(match: re.Match[str]) -> str:
        word = match[0].casefold()
        return match[0] if word in names or (word in _VOCABULARY and word not in hidden) else "?"

    wrapper = _WRAPPER.match(line)
    line = _NOISE.sub("", line[wrapper.end() if wrapper else 0 :])
    code = "".join(_ENGINE_CODE.findall(line))
    masked = _PIECE.sub(piece, _QUOTED.sub(quoted, line.removeprefix(code)))
    return " ".join((code + _GAPS.sub("?", masked)).split())[:MAX_MESSAGE]
