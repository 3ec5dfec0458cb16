"""Related entities, business rules, search and paging."""
