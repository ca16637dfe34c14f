"""The file formats of tables, each read as blocks of rows: delimited text and workbooks."""
