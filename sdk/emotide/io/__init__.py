"""Sheets, tables and files, as people save them and open them."""
