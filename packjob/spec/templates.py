"""Values computed from the request, such as `{{gpu_memory_mib}}` or `{{time_s // 3600}}`."""

from packjob.errors import InputError, suggestion
from packjob.spec.resources import Resources


def fill(text: str, resources: Resources, place: str) -> str | None:
    """The text with its expressions filled in, or None if one needs what was not asked for."""
    if "{{" not in text:
        return text

    from jinja2 import StrictUndefined, TemplateError, UndefinedError, meta
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    known = vars(resources)
    # A user's text holds no NUL, so these delimiters turn statements and comments off.
    jinja = ImmutableSandboxedEnvironment(
        undefined=StrictUndefined, block_start_string="\0%", comment_start_string="\0#"
    )
    try:
        for name in meta.find_undeclared_variables(jinja.parse(text)) - known.keys():
            raise InputError(f'{place}: unknown name "{name}". {suggestion(name, known)}')
        return jinja.from_string(text).render({k: v for k, v in known.items() if v is not None})
    except UndefinedError:
        return None
    except (TemplateError, ArithmeticError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f'{place}: cannot work out "{text}": {error}. Mend it.') from None
