"""Lists what bitspike.hpp declares for users, from the text of the headers."""

import re

TOKEN = re.compile(r'"[^"\n]*"|\w+|::|\S')
SCOPE = re.compile(r"(?:template <.*> )?(namespace|class|struct|enum class) ([\w:]+)")


def public_headers(repository):
    found, waiting = {}, ["engine/bitspike.hpp"]
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name] = (repository / name).read_text()
            waiting += re.findall(r'#include "bitspike/(.+\.hpp)"', found[name])
    return found.values()


def statements(text):
    """Yields each outermost statement, and its body in braces or None. A value stays with it."""
    depth, start, body, outside = 0, 0, None, []
    for token in TOKEN.finditer(text):
        word = token[0]
        if depth == 0:
            outside.append(word)
            if word == "{" and ("=" not in outside or "operator" in outside):
                body = token.end()
        depth += (word in "({") - (word in ")}")
        if depth == 0 and (body or word == ";" or outside[1:] == [":"]):
            head = text[start : body - 1 if body else token.end()].rstrip(";")
            yield " ".join(head.split()), body and text[body : token.start()]
            start, body, outside = token.end(), None, []


def declarations(text, scope="", is_open=True):
    for head, body in statements(text):
        named = SCOPE.match(head)
        if head in ("public:", "protected:", "private:"):
            is_open = head == "public:"
        elif not head or not is_open or (named and ("detail" in named[2] or body is None)):
            continue
        elif named and named[1] == "enum class":
            yield from (f"{scope}::{named[2]}: {each}" for each in re.findall(r"(\w+)[^,]*", body))
        elif named:
            inner = f"{scope}::{named[2]}".lstrip(":")
            if named[1] != "namespace":
                yield f"{inner}: {re.sub(r' : public detail::.*', '', head)}"
            yield from declarations(body, inner, named[1] != "class")
        else:
            signature = re.sub(r"\) : .*", ")", head).replace("( ", "(")
            if not re.search(r"detail::(?!EigenDense)| override$| kind_name ", signature):
                yield f"{scope}: {signature}"


def cpp_surface(repository):
    code = [re.sub(r"//.*|^#.*", "", text, flags=re.M) for text in public_headers(repository)]
    lines = [line for text in code for line in declarations(text)]

    def place(line):
        # Members stay in their order, on which braced initialisers depend.
        scope = line.split(": ")[0]
        return scope, line if scope.islower() else ""

    return sorted(lines, key=place)
