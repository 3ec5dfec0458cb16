"""`python -m forgerl_envs.locales` rewrites the template and says what each catalog lacks."""

import sys

from forgerl_envs.locales.review import faults
from forgerl_envs.locales.template import TEMPLATE, extract, render
from forgerl_envs.variations.language import LANGUAGES, locale


def main() -> int:
    template = extract()
    TEMPLATE.write_bytes(render(template))
    found = [f"{tag}: {fault}" for tag in LANGUAGES[1:] for fault in faults(locale(tag), template)]
    print(*found, f"{len(template)} messages, {len(LANGUAGES)} languages.", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
