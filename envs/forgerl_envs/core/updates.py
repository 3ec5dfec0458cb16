"""The default `update`: what a reply caused, for a player who still sees the earlier prompts."""


def changed_lines(before: str, after: str) -> str:
    """The lines of `after` from the first that changed to the last.

    Unchanged lines between them stay, since a changed line may mean nothing without its
    neighbours. Where lines only went away, no excerpt can show that, so it is the whole prompt.
    """
    if before == after:
        return ""
    old, new = before.split("\n"), after.split("\n")
    start, end, shared = 0, 0, min(len(old), len(new))
    while start < shared and old[start] == new[start]:
        start += 1
    while end < shared - start and old[-1 - end] == new[-1 - end]:
        end += 1
    return "\n".join(new[start : len(new) - end]).strip("\n") or after


def after_feedback(feedback: str, news: str) -> str:
    """The feedback, unless the news already holds it as whole lines, and then the news."""
    if not feedback or f"\n{feedback}\n" in f"\n{news}\n":
        return news
    return f"{feedback}\n\n{news}" if news else feedback
