"""Write the pages of the reference that come from the code: `python -m docs.generate`."""

from docs.generate import pages

for path, text in pages.generated().items():
    path.write_text(text)
