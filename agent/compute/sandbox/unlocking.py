"""Opens for the sandbox those PDFs that are encrypted but need no password. Its pypdf has no AES."""

import hashlib

from agent.compute.scratch import Scratch


def unlock_pdfs(scratch: Scratch) -> None:
    """`guest_pdfs` finds each plain copy by the hash of the given file, which stays as it is."""
    for path in (path for path in scratch.work.rglob("*") if path.is_file()):
        with path.open("rb") as file:
            if b"%PDF-" not in (start := file.read(1 << 16)) or b"/Encrypt" not in (data := start + file.read()):
                continue
        import pypdfium2

        try:
            document = pypdfium2.PdfDocument(data)
            if pypdfium2.raw.FPDF_GetSecurityHandlerRevision(document) >= 0:
                copy = scratch.answered / f"{hashlib.sha256(data).hexdigest()}.pdf"
                document.save(copy, flags=pypdfium2.raw.FPDF_REMOVE_SECURITY)
        except pypdfium2.PdfiumError:
            continue  # the code is told of the password or the damage when it opens the file
