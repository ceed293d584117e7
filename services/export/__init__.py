"""A process model as a workbook, Structured Text or C99. All three are written from one expression tree."""
