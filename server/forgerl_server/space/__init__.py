"""A Hugging Face Space: `export` writes its folder, and `push` uploads one."""
