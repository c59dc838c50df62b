"""Writing Markdown sources, and reading them with one importer."""

from knowlvcs.exchange.importers.interface import SourceFile


def write(root, pages):
    """The files, in the order given."""
    for name, text in pages.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return [SourceFile(root / name, root) for name in pages]


def read(importer, root, pages):
    return importer.read(write(root, pages))


def read_named(importer, root, *names):
    return importer.read([SourceFile(root / name, root) for name in names])


def found(importer, root):
    files = sorted(path for path in root.rglob("*") if path.is_file() or path.is_symlink())
    return sorted(path.relative_to(root).as_posix() for path in importer.find(root, files))


def values(draft):
    """All that becomes part of the item."""
    return {name: getattr(draft, name) for name in draft.__struct_fields__ if name not in ("file", "line")}


def texts(reading):
    return [(draft.title, draft.content) for draft in reading.drafts]
