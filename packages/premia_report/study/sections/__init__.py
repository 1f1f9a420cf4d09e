"""The longer sections, each a function from a study to blocks. `page.SECTIONS` puts them in order."""
