"""The templates, and the filters that they may call."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from knowlvcs.app.terms import PINNED_TAG, fields, signature_in_words
from knowlvcs.plurals import plural
from knowlvcs.web.render import changes, markdown, wording


@cache
def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("knowlvcs.web"),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "markdown": markdown.rendered,
        "plain": markdown.plain_start,
        "hint": wording.hint,
        "plural": plural,
        "number": "{:,}".format,
        "ago": wording.ago,
        "local": wording.local_time,
        "field_name": wording.field_name,
        "spelled": wording.spelled,
        "kind_name": wording.kind_name,
        "rival": wording.rival,
        "signed": signature_in_words,
        "hue": wording.hue,
        "by_commit": changes.by_commit,
        "gist": changes.gist,
        "notable": changes.notable,
    }
    templates.globals |= {
        "word_diff": changes.word_diff,
        "CATEGORIES": fields.CATEGORIES,
        "STATUSES": fields.STATUSES,
        "PINNED_TAG": PINNED_TAG,
    }
    return templates
