"""What a Word document does not allow to be changed, and what Word would change back."""

from collections.abc import Sequence

from agent.compute.editing.document import above
from agent.compute.editing.records import Atom, Element, Replace, Step
from agent.compute.editing.runs import remove
from agent.compute.editing.word.text import Field, WordText
from agent.documents.package import attribute
from agent.errors import Refused
from agent.text.lines import shortened

_TYPED_OVER = ("HYPERLINK", "FORMTEXT", "TOC", "INDEX", "BIBLIOGRAPHY")  # fields whose text people change by hand
_UNPROTECTED = "Ask for a copy without that protection."


def _is_a_form_field(text: WordText, step: Step) -> bool:
    in_a_field = any(field.kind == "FORMTEXT" for field in text.fields_of(step.at.node))
    return isinstance(step, Replace) and step.is_inside and (in_a_field or above(step.at.node, "sdt") is not None)


def require_permission(text: WordText, steps: Sequence[Step], *, is_tracked: bool) -> None:
    """Without steps, it is for a comment alone."""
    for settings in map(text.parts.package.xml, text.parts.package.related(text.main, "settings")):
        lock, protection = settings.find("{*}writeProtection"), settings.find("{*}documentProtection")
        if attribute(lock, "hash") or attribute(lock, "hashValue"):
            raise Refused(f"It has a password against changes. {_UNPROTECTED}")
        allowed = attribute(protection, "edit") if attribute(protection, "enforcement") in ("1", "true", "on") else ""
        if allowed == "readOnly":
            raise Refused(f"It is protected as read-only. {_UNPROTECTED}")
        if allowed == "comments" and steps:
            raise Refused("It is protected, and allows only comments. Give a comment, with the same old and new text.")
        if allowed == "trackedChanges" and steps and not is_tracked:
            raise Refused("It is protected, and allows only tracked changes. Leave tracked out.")
        if allowed == "forms" and not (steps and all(_is_a_form_field(text, step) for step in steps)):
            raise Refused(f"It is protected as a form, so only the text in its fields can be replaced. {_UNPROTECTED}")


def _inside(step: Step) -> Sequence[Atom]:
    """The characters whose holders the step changes."""
    return (*step.removed, *[step.at] * step.is_inside) if isinstance(step, Replace) else ()


def open_controls(text: WordText, steps: Sequence[Step], *, is_tracked: bool) -> None:
    controls = {one for step in steps for atom in _inside(step) for one in atom.node.iterancestors("{*}sdt")}
    controls |= {one for step in steps for one in step.at.paragraph.iterancestors("{*}sdt")}
    for control in controls:
        words = shortened("".join(node.text or "" for node in control.iter("{*}t")), 40)
        if attribute(control.find("{*}sdtPr/{*}lock"), "val") in ("contentLocked", "sdtContentLocked"):
            raise Refused(f"“{words}” is in a content control that is locked against changes.")
        if (binding := control.find("{*}sdtPr/{*}dataBinding")) is not None:
            if is_tracked:
                raise Refused(
                    f"Word fills “{words}” in from the document's properties or data, and would undo a tracked "
                    "change. With tracked false it is changed, and no longer filled in."
                )
            remove(binding)
            text.remarks.append(f"“{words}” is no longer filled in from the document's properties or data.")
        for prompt in control.findall("{*}sdtPr/{*}showingPlcHdr"):  # or Word would take the new text for the prompt
            if is_tracked:
                raise Refused(
                    f"“{words}” is the prompt of an empty field, and rejecting a tracked change could not bring the "
                    "prompt back. With tracked false it is filled in."
                )
            remove(prompt)


def fields_that_go(text: WordText, steps: Sequence[Step]) -> list[Field]:
    """A field goes with the last of its text. Raises Refused for a change that Word's next update would undo."""
    gone = {(atom.node, atom.offset) for step in steps if isinstance(step, Replace) for atom in step.removed}
    touched = dict[Field, bool]()  # whether it gets new text
    for step in steps:
        for node in {atom.node for atom in _inside(step)}:
            for field in text.fields_of(node):
                gets_text = isinstance(step, Replace) and bool(step.added) and step.is_inside
                touched[field] = touched.get(field, False) or gets_text

    def atoms_of(nodes: Sequence[Element]) -> list[Atom]:
        own, paragraphs = {*nodes}, dict.fromkeys(above(node, "p") for node in nodes)
        return [atom for one in paragraphs for atom in text.atoms(one) if atom.node in own and not atom.is_deleted]

    going = []
    for field, gets_text in touched.items():
        atoms = atoms_of(field.shown)
        is_emptied = all((atom.node, atom.offset) in gone for atom in atoms)
        words = shortened("".join(atom.char for atom in atoms), 40)
        if field.kind in _TYPED_OVER and (gets_text or not is_emptied or field.kind == "FORMTEXT"):
            continue
        if not is_emptied:
            raise Refused(
                f"“{words}” is a field ({shortened(field.code, 30)}) that Word fills in, so a change to a part of it "
                "would not last. Change the text that it comes from, or replace all of it with other words."
            )
        if gets_text:
            text.remarks.append(f"“{words}” was a field that Word filled in, and is replaced by plain text.")
        going.append(field)
    return going
