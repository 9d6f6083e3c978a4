"""Files in and out. Reading goes one way: bytes, a table, roles, answers.

reading.py          the entry points, which take these steps in turn
unpacking.py        1. a path becomes bytes: folders, zips and compression
formats.py          2. bytes become a table (table.py). A new file format goes here
columns.py          3. columns get roles. A new tool's export is declared in tool_exports.py
rows_to_answers.py  4. rows become answers (rows.py, choices.py, answer_details.py)
matrices.py         or, after step 2, the table's numbers (number_blocks.py) become a matrix or points
item_lists.py       or it becomes a list of items
preview.py          what a reading would give, with the options that proposals.py finds for it
output/             writing, and archives.py for a whole study
"""
