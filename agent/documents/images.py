"""Any picture, as a JPEG that a model takes."""

import io

import pi_heif
from PIL import Image, ImageDraw, ImageOps

PIXELS = 1280  # along the longer side
_CAPTION = (400, 28)


def _in_eight_bits(picture: Image.Image) -> Image.Image:
    """Pillow would cut every value off at 255. Instruments use only a part of the range, so that part is spread."""
    deep = picture.convert("F")
    low, high = (float(end) for end in deep.getextrema())  # type: ignore[arg-type]
    if high == low:
        low, high = 0, 65535
    return deep.point(lambda value: (value - low) * (255 / (high - low))).convert("L")


def jpeg(picture: Image.Image) -> bytes:
    picture = picture.convert("RGBA")
    flat = Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    out = io.BytesIO()
    flat.save(out, "JPEG", quality=85)
    return out.getvalue()


def _captioned(picture: Image.Image, words: str) -> Image.Image:
    framed = ImageOps.expand(picture.convert("RGBA"), (0, 0, max(_CAPTION[0] - picture.width, 0), _CAPTION[1]), "white")
    ImageDraw.Draw(framed).text((4, picture.height + 4), words, "black", font_size=16)
    return framed


def small(data: bytes) -> bytes:
    """Of several pages or frames the first, which says so, since an image's reading has no other words."""
    pi_heif.register_heif_opener()
    with Image.open(io.BytesIO(data)) as original:
        frames = 1 if original.format == "MPO" else getattr(original, "n_frames", 1)  # a camera's own previews
        original.draft("RGB", (PIXELS, PIXELS))
        picture = _in_eight_bits(original) if original.mode[0] in "IF" else original
        if picture.mode not in ("RGB", "RGBA", "L") or "transparency" in picture.info:
            picture = picture.convert("RGBA")  # only then, since each copy of a large one takes 100 MB
        picture.thumbnail((PIXELS, PIXELS - _CAPTION[1] if frames > 1 else PIXELS))
        picture = ImageOps.exif_transpose(picture)
    return jpeg(
        _captioned(picture, f"[Only the first of {frames} pages or frames is shown]") if frames > 1 else picture
    )
