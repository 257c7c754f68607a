"""What runs inside the sandbox, around the model's code. Of ours it imports only the `guest_` modules beside it.

The code could undo any of this. It makes honest code work as on a real machine, and guards no boundary.
"""

import ast
import builtins
import codecs
import contextlib
import gc
import io
import linecache
import os
import sys
import traceback
import types
from typing import Any

from agent.compute.sandbox import guest_machine, guest_skills

NAME, WORK = "<code>", "/work/"
COMMON = (
    "base64 bisect calendar collections csv dataclasses datetime decimal difflib fractions glob gzip hashlib heapq "
    "html.parser json pathlib pprint random re shutil sqlite3 statistics string tempfile textwrap typing unicodedata "
    "uuid xml.etree.ElementTree zipfile zoneinfo _strptime encodings.cp1252 encodings.utf_8_sig encodings.cp437 "
    "openpyxl openpyxl.chart openpyxl.formatting.rule xlsxwriter tzdata "
    "agent.compute.sandbox.guest_workbooks agent.compute.sandbox.guest_pdfs"
)
NO_AES = "pypdf has no AES here. It cannot save with AES, and a PDF that needs a password must be attached unlocked."
kept_as_text = [0]


class Formula(str):
    """Text that begins with = in the code itself, and what is built on that. Text from data is never one."""


def _keep_marked(name: str) -> None:
    method = getattr(str, name)
    setattr(Formula, name, lambda text, *values, **named: Formula(method(text, *values, **named)))


for _name in ("__add__", "__mod__", "format", "replace", "strip", "lstrip", "rstrip", "upper", "lower"):
    _keep_marked(_name)


class MarkFormulas(ast.NodeTransformer):
    def _marked(self, node: ast.expr, start: ast.expr | None) -> ast.expr:
        text = start.value if isinstance(start, ast.Constant) else None
        if not (isinstance(text, str) and text.startswith(("=", "{=")) and not text.startswith("==")):
            return node
        return ast.copy_location(ast.Call(ast.Name("__formula__", ast.Load()), [node], []), node)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return self._marked(node, node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return self._marked(node, next(iter(node.values), None))

    def visit_MatchValue(self, node: ast.AST) -> ast.AST:
        return node

    visit_MatchMapping = visit_TemplateStr = visit_MatchValue


def is_called_by(package: str) -> bool:
    return bool(sys._getframe(2).f_globals.get("__name__", "").startswith(package))


def guard_openpyxl() -> None:
    from openpyxl.cell import Cell
    from openpyxl.formula.translate import Translator
    from openpyxl.worksheet._reader import WorkSheetParser

    plain = Cell.value

    def get(cell: Any) -> Any:
        value = plain.fget(cell)
        return Formula(value) if cell.data_type == "f" and isinstance(value, str) else value

    def put(cell: Any, value: Any) -> None:
        # The library itself rewrites formulas when rows are inserted or a sheet is renamed.
        is_meant = isinstance(value, Formula) or (cell.data_type == "f" and is_called_by("openpyxl.preserve."))
        plain.fset(cell, str.__str__(value) if isinstance(value, Formula) else value)
        if cell.data_type == "f" and isinstance(value, str) and not is_meant:
            cell.data_type = "s"
            kept_as_text[0] += 1

    def marking(method: Any) -> Any:
        def marked(*values: Any, **named: Any) -> Any:
            made = method(*values, **named)
            return Formula(made) if isinstance(made, str) else made

        return marked

    Cell.value = property(get, put)
    Translator.translate_formula = marking(Translator.translate_formula)
    WorkSheetParser.parse_formula = marking(WorkSheetParser.parse_formula)


def guard_xlsxwriter() -> None:
    from xlsxwriter.worksheet import Worksheet

    begin = Worksheet.__init__

    def write(sheet: Any, row: int, column: int, text: str, *rest: Any) -> Any:
        if not text.startswith(("=", "{=")):
            return None  # the library then does as usual
        kept_as_text[0] += 1
        return sheet.write_string(row, column, text, *rest[:1])

    def guarded(sheet: Any) -> None:
        begin(sheet)
        sheet.add_write_handler(str, write)

    Worksheet.__init__ = guarded
    for method in (Worksheet.write_formula.__wrapped__, Worksheet._write_formula):
        method.__defaults__ = (None, "")  # else a formula's value is 0, which would read as its result


class Printer(io.RawIOBase):
    """The host copies whatever it is handed, so it gets a piece at a time."""

    def __init__(self) -> None:
        self._out, self._decoder = sys.stdout, codecs.getincrementaldecoder("utf-8")("replace")

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        """Code may put wrappers of its own around it, and each closes it when it is dropped."""

    def write(self, data: Any) -> int:
        for at in range(0, len(data), 1 << 16):
            self._out.write(self._decoder.decode(data[at : at + (1 << 16)]))
        return len(data)


def warm_up() -> None:
    for name in COMMON.split():
        __import__(name)


def told(error: BaseException) -> str:
    """The traceback, in the code's own lines and those of skills' scripts."""
    if isinstance(error, MemoryError):
        return "MemoryError"
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f"Line {frame.lineno}: {frame.line}\n" for frame in frames if frame.filename == NAME][-5:]
    lines += [
        f"{path}, line {frame.lineno}: {frame.line}\n"
        for frame in frames
        if (path := os.path.abspath(frame.filename).removeprefix(WORK)).startswith(guest_skills.TOPS)
        and frame.filename.endswith(".py")
    ][-3:]
    lacks_aes = type(error).__name__ == "DependencyError" and "AES" in str(error)
    return "".join([*lines, *([NO_AES] if lacks_aes else traceback.format_exception_only(error))]).strip()[-2000:]


def main(code: str, zone: str) -> dict[str, Any]:
    os.chdir(WORK)
    sys.path.append(WORK)
    sys.dont_write_bytecode = True
    sys.stdout = sys.stderr = io.TextIOWrapper(Printer(), "utf-8", "backslashreplace", write_through=True)
    linecache.cache[NAME] = (len(code), None, code.splitlines(True), NAME)
    scripts = guest_skills.scripts_in(WORK)
    named = f"{code} {guest_skills.libraries_of(scripts)}"
    is_read: dict[str, bool] = {}  # by the first thing that was done to it

    def note(path: Any, reads: bool = True) -> None:
        if (path := os.path.abspath(os.fsdecode(path))).startswith(WORK):
            is_read.setdefault(path.removeprefix(WORK), reads)

    def overhear(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "os.rename") and not isinstance(arguments[0], int):
            note(arguments[0], event != "open" or not arguments[2] & os.O_TRUNC)

    sys.addaudithook(overhear)
    guest_machine.mend_files()
    guest_machine.overhear_questions(NAME, note)
    if "sqlite" in named:
        guest_machine.sort_in_memory()
    if zone != "UTC":
        guest_machine.live_in(zone)
    ours, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
    (names := vars(sys.modules["__main__"])).update(__builtins__=builtins, __formula__=Formula)
    sys.argv = [NAME]
    error = ""
    try:
        tree = ast.parse(code, NAME)
        if "openpyxl" in named:
            from agent.compute.sandbox import guest_workbooks

            guard_openpyxl()
            guest_workbooks.mend()
        if "pypdf" in named:
            from agent.compute.sandbox import guest_pdfs

            guest_pdfs.mend()
        if "xlsxwriter" in named:
            guard_xlsxwriter()
        marked = MarkFormulas().visit if "openpyxl" in named or "xlsxwriter" in named else None
        tree = marked(tree) if marked else tree
        if scripts:
            vars(builtins).update(__formula__=Formula)
            guest_skills.admit(WORK, scripts, marked)
        last = tree.body[-1] if tree.body else None
        if isinstance(last, ast.Expr):  # its value is shown, as in a notebook
            tree.body[-1] = ast.copy_location(ast.Assign([ast.Name("__last__", ast.Store())], last.value), last)
        exec(compile(ast.fix_missing_locations(tree), NAME, "exec"), names)
        if names.get("__last__") is not None and not is_no_answer(last):
            print(repr(names["__last__"]))
    except SystemExit as leaving:
        error = told(leaving) if leaving.code else ""
    except BaseException as raised:
        error = told(raised)
    for thing in (sys.stdout, sys.stderr) if error else gc.get_objects():  # what was never closed has yet to be written
        if type(thing) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(ValueError):
                thing.flush()
    sys.modules["__main__"] = ours
    names.clear()
    gc.collect()
    if kept_as_text[0] and not error:
        print(f"[Text that begins with = stays text: {kept_as_text[0]} cells. For a formula, write '=' + text[1:].]")
    return {"error": error, "read": [name for name, read in is_read.items() if read]}


def is_no_answer(statement: ast.stmt | None) -> bool:
    """A write returns a count, which would pass for one, and runpy returns all of a script's names."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(attr="run_path" | "run_module") | ast.Name("run_path" | "run_module"))):
            return True
        case ast.Expr(ast.Call(ast.Attribute(attr=name))):
            return name.startswith("write")
    return False
