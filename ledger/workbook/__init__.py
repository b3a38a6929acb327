"""The .xlsx workbook: its writer, the reader of edited files, and the released format versions."""
