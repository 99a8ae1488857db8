"""What installers hand over: the printed report, and tables for a spreadsheet."""
