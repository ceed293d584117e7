"""A process model as plain arithmetic, which can be written out for a spreadsheet, a PLC or a C compiler."""
