"""Workbooks for tests, written by other libraries than the one that reads them."""

import io

import pandas


def saved(kind, **sheets):
    """The bytes of an "xlsx" or "ods" file, from each sheet's rows."""
    file = io.BytesIO()
    with pandas.ExcelWriter(file, engine={"xlsx": "openpyxl", "ods": "odf"}[kind]) as writer:
        for title, rows in sheets.items():
            table = pandas.DataFrame([dict(enumerate(row)) for row in rows], dtype=object)
            table.to_excel(writer, sheet_name=title, header=False, index=False)
    return file.getvalue()
