"""Print one sheet of a workbook as a pickle. It runs as a process of its own.

Calamine sets memory aside for a sheet's whole extent, and aborts the process when there is none.
"""

import json
import pickle
import sys

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum


def main(path: str, wanted: str, legacy: bool, max_cells: int, max_bytes: int) -> tuple:
    """The sheets' names, and the name and rows of the wanted or else the fullest one."""
    if sys.platform == "linux" and not legacy:
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (soft if 0 < soft < max_bytes else max_bytes, hard))
    book = CalamineWorkbook.from_path(path)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    visible = [s.name for s in sheets if legacy or s.visible == SheetVisibleEnum.Visible]
    chosen = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    best, most = tuple[object, ...]((names, "", [])), -1
    for name in chosen or visible:
        sheet = book.get_sheet_by_name(name)
        height, width = (end + 1 for end in sheet.end or (-1, -1))
        if height * width > max_cells and not legacy:
            raise MemoryError
        blank = [""] * width
        rows = [row if row != blank else ["", ""] for row in sheet.to_python(skip_empty_area=False)]
        size = height * width if legacy else sum(len(row) - row.count("") for row in rows)
        if size > most:
            best, most = (names, name, rows), size
    return best


if __name__ == "__main__":
    pickle.dump(main(*json.loads(sys.argv[1])), sys.stdout.buffer)
