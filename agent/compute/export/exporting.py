"""Markdown and its images to a document, by the ending of the target's name."""

import contextlib
import io
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pi_heif
from PIL import Image, ImageOps

from agent.compute import markdown, svg
from agent.compute.blocks import Document, each
from agent.compute.export import maths, paper
from agent.compute.export.look import Picture
from agent.documents.text import decoded
from agent.errors import Refused
from agent.text import paths

_MOST_PIXELS = 2400
_PER_INCH = 150  # so a small image is not blown up


class Export(NamedTuple):
    data: bytes
    notices: str  # a line each: what is not shown as it was meant
    asides: str  # what went as it should, which only the model needs to hear


def _picture(name: str, data: bytes, file: Path) -> Picture:
    """Saved anew, in a form that every program shows, and without a camera's place and time."""
    try:
        data = svg.png(svg.checked(data)) if paths.ending(name) == ".svg" else data
        with Image.open(io.BytesIO(data)) as original:
            original.thumbnail((_MOST_PIXELS, _MOST_PIXELS))
            is_a_photo = original.format in ("JPEG", "MPO", "HEIF", "AVIF")
            picture = ImageOps.exif_transpose(original).convert("RGB" if is_a_photo else "RGBA")
    except Refused as refusal:
        raise Refused(f"The image {name} cannot be used. {refusal}") from None
    except (OSError, ValueError, Image.DecompressionBombError):
        raise Refused(f"The image {name} is corrupt or too large.") from None
    picture.info.clear()
    picture.save(file := file.with_suffix(".jpg" if is_a_photo else ".png"), quality=90)
    return Picture(file, picture.width / _PER_INCH, picture.height / _PER_INCH)


@contextlib.contextmanager
def _opening(template: str) -> Iterator[None]:
    """A refusal inside gives the end of a sentence."""
    try:
        yield
    except Refused as refusal:
        raise Refused(f"The template {template} {refusal}.") from None
    except MemoryError:
        raise
    except Exception:  # a damaged file can make the libraries raise anything
        raise Refused(f"The template {template} is corrupt, or is not an Office file. Save it again.") from None


def _notices(document: Document, ending: str) -> list[str]:
    formulas = [span for line in document.lines for span in line if span.tex]
    typed = [
        span.text for span in formulas if not (maths.on_one_line(span) if ending == ".pptx" else maths.tree(span.tex))
    ]
    notices = [*document.notices]
    if typed:
        notices.append(markdown.notice("These formulas cannot be typeset here, and are printed as TeX", typed))
    return notices


def export(
    source: str, inputs: dict[str, bytes], target: str, folder: Path, template: str = "", zone: str = ""
) -> Export:
    """`template` is among the inputs. `folder` is empty, and ours."""
    pi_heif.register_heif_opener()
    document, ending, size = markdown.parse(decoded(inputs[source])[0]), paths.ending(target), paper.usual_in(zone)
    if all(block.kind == "comment" for block in document.blocks):
        raise Refused(f"{source} is empty{', but for comments' if document.blocks else ''}.")
    pictures, notices, asides = {}, _notices(document, ending), []
    if ending != ".pptx" and any(block.kind == "comment" for block in each(document.blocks)):
        asides.append("HTML comments are left out.")
    for number, address in enumerate(document.images):
        name = next(path for path in markdown.image_paths(address, posixpath.dirname(source)) if path in inputs)
        pictures[address] = _picture(name, inputs[name], folder / str(number))
    if ending == ".pdf":
        from agent.compute.export import to_pdf

        data, notice = to_pdf.write(document, pictures, size, folder)
        notices.append(notice)
    elif ending == ".docx":
        from agent.compute.export import to_docx, word_template

        blank = None
        if template:
            with _opening(template):
                blank = word_template.of_a_team(inputs[template], document.title, size)
            notices, asides = notices + blank.notices, asides + blank.asides
        data = to_docx.write(document, pictures, size, blank)
    else:
        from agent.compute.export import slide_template, to_pptx

        if template:
            with _opening(template):
                design = slide_template.of_a_team(inputs[template])
        else:
            design = slide_template.our_own()
        notices, asides = notices + design.notices, asides + design.asides
        data = to_pptx.write(document, pictures, design)
    return Export(data, "\n".join(filter(None, notices)), "\n".join(asides))
