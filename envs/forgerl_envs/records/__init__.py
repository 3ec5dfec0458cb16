"""Reading files of records, and replaying a record."""
