// The one template for PDFs. See to_pdf.py for its input, blocks.py for the blocks, and maths.py for formulas.
#let doc = json(bytes(sys.inputs.document))
#let colour(name) = rgb(doc.colours.at(name))
#let way(from-right) = if from-right { rtl } else { ltr }

#set document(title: doc.title)
#set page(
  width: doc.paper.at(0) * 1mm,
  height: doc.paper.at(1) * 1mm,
  margin: 2.5cm,
  footer: context align(center, text(9pt, colour("quiet"), dir: ltr, counter(page).display("1 / 1", both: true))),
)
#set text(font: doc.fonts + ("Libertinus Serif",), size: 10.5pt, fill: colour("ink"), lang: doc.language, ligatures: false)
#set text(dir: way(doc.from_right))
#show math.equation: set text(font: ("New Computer Modern Math",) + doc.fonts, dir: ltr)
#set par(leading: 0.75em, spacing: 1.25em)
#set list(indent: 0.6em, spacing: 0.85em)
#set enum(indent: 0.6em, spacing: 0.85em)
#show heading: set text(fill: colour("accent"))
#show heading: set block(above: 1.5em, below: 0.85em)
#show heading.where(level: 1): set text(20pt)
#show heading.where(level: 2): set text(14pt)
#show heading.where(level: 3): set text(11.5pt)
#show link: it => underline(text(colour("link"), it))
#show raw: set text(font: ("DejaVu Sans Mono",) + doc.fonts)
#show figure.caption: set text(9pt, colour("quiet"))
// A long run without a space would leave the page.
#show regex("[!-~]{36,}"): it => it.text.clusters().map(box).join()

#let signs(text) = text.clusters().map(sign => [#symbol(sign)]).join()

#let formula(node) = {
  let (kind, text) = (node.kind, node.text)
  let given(part) = if part.kind != "row" or part.parts != () { formula(part) }
  if kind == "grid" {
    let rows = node.parts.map(row => row.parts.map(formula))
    if "right left" in text { return math.mat(delim: none, ..rows.map(row => (math.display(row.join($&$.body)),))) }
    return math.mat(delim: none, align: if text.starts-with("left") { left } else { center }, ..rows)
  } else if kind in ("scripts", "limits") {
    let (base, below, above) = node.parts
    let placed = if kind == "limits" { math.limits } else { math.scripts }
    return math.attach(placed(formula(base)), b: given(below), t: given(above))
  } else if kind == "root" {
    return math.root(given(node.parts.last()), formula(node.parts.first()))
  }
  let parts = node.parts.map(formula)
  if kind == "row" { [#parts.join()] }
  else if kind == "fraction" { math.frac(..parts) }
  else if kind == "stack" { math.vec(delim: none, ..parts) }
  else if kind == "fenced" { math.lr([#signs(text)#parts.first()#signs(node.closing)]) }
  else if kind == "accent" { math.accent(..parts, text) }
  else if kind == "line" { if text == "top" { math.overline(..parts) } else { math.underline(..parts) } }
  else if kind == "brace" { if text == "⏞" { math.overbrace(..parts) } else { math.underbrace(..parts) } }
  else if kind == "box" { box(stroke: 0.5pt, inset: (x: 3pt), outset: (y: 4pt), math.equation(..parts)) }
  else if kind == "name" { math.upright(text) }
  else if kind in ("letter", "sign") { signs(text) }
  else { [#text] }
}

#let spans(line) = for span in line {
  let tree = if span.tex != "" { doc.formulas.at(span.tex) }
  let body = if tree != none { math.equation(formula(tree)) }
    else if span.code or span.tex != "" { raw(span.text) }
    else { span.text }
  if span.is_anchor {
    let note = doc.notes.at(span.note - 1)
    body = footnote(note.lines.map(line => [#spans(line)]).join(parbreak()))
  } else if span.raised { body = super(body) } else if span.lowered { body = sub(body) }
  // Without this sign, a footnote's mark would join the number before it.
  if span.note != 0 { context if text.dir == rtl { sym.rlm } }
  if span.bold { body = strong(body) }
  if span.italic { body = emph(body) }
  if span.struck { body = strike(body) }
  if span.underlined { body = underline(body) }
  if span.link != "" { body = link(span.link, body) }
  body
}

#let has-both-ways = doc.notes.any(note => note.from_right != doc.from_right)
#show footnote.entry: it => if not has-both-ways { it } else { context {
  set text(dir: way(doc.notes.at(counter(footnote).at(it.note.location()).first() - 1).from_right))
  block(width: 100%, it)
} }

#let cell((line, from-right, side), style: body => body) = table.cell(
  align: (left: left, center: center, right: right).at(side),
  { set text(dir: way(from-right)); style([#spans(line)]) },
)

#let tabled(it) = {
  set text(calc.min(9.5pt, (doc.paper.at(0) * 1mm - 5cm) / it.across / 0.58))
  show regex("[!-~]{25,}"): it => it.text.clusters().map(box).join()
  table(
    columns: it.shares.map(share => share * 1fr),
    inset: (x: 0.6em, y: 0.65em),
    stroke: (x: none, y: 0.5pt + colour("rule")),
    fill: (_, row) => if row == 0 { colour("shade") },
    table.header(..it.rows.first().map(cell.with(style: strong))),
    ..it.rows.slice(1).map(row => row.map(cell)).flatten(),
  )
}

#let blocks(all) = for it in all {
  set text(dir: way(it.from_right))
  if it.kind == "heading" {
    heading(level: it.level, [#spans(it.spans)])
  } else if it.kind == "formula" and doc.formulas.at(it.spans.first().tex) != none {
    let whole = math.equation(block: true, formula(doc.formulas.at(it.spans.first().tex)))
    // An equation does not wrap, so a long one is made smaller.
    layout(room => {
      let share = calc.min(room.width / calc.max(measure(whole).width, 1pt), 1)
      set text(10.5pt * share)
      block(width: 100%, whole)
    })
  } else if it.kind in ("paragraph", "formula") {
    par(spans(it.spans))
  } else if it.kind == "code" {
    block(width: 100%, fill: colour("shade"), inset: 9pt, radius: 3pt, raw(it.text, block: true))
  } else if it.kind == "quote" {
    let side = if it.from_right { "right" } else { "left" }
    let words = text(colour("quiet"), [#blocks(it.items.first())])
    block(width: 100%, inset: ((side): 12pt, y: 4pt), stroke: ((side): 2.5pt + colour("rule")), words)
  } else if it.kind == "list" {
    let items = it.items.map(item => { set par(spacing: 0.85em); [#blocks(item)] })
    if it.start == none { list(tight: false, ..items) } else { enum(tight: false, start: it.start, ..items) }
  } else if it.kind == "table" {
    tabled(it)
  } else if it.kind == "image" {
    let picture = doc.pictures.at(it.text)
    let words = it.spans.map(span => span.text).join()
    layout(room => figure(
      image(picture.file, width: calc.min(picture.width * 1in, room.width), alt: words),
      caption: if words != none { spans(it.spans) },
      numbering: none,
    ))
  } else {
    line(length: 100%, stroke: 0.5pt + colour("rule"))
  }
}

#blocks(doc.blocks)
