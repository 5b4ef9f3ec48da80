"""Parser rules for numerals, variables, commands and functions."""

import re
from abc import abstractmethod

from dolci_assets.verify.math.parser_base import END, OperatorParser
from dolci_assets.verify.math.syntax_tree import (
    INFINITY,
    REALS,
    Node,
    ParseError,
    make_node,
    make_number,
)
from dolci_assets.verify.math.tokens import FUNCTIONS, Token

_CONSTANT_NODES = {
    "\\pi": Node("const", text="pi"),
    "\\infty": INFINITY,
    "\\R": REALS,
    "∅": Node("set"),
}
_CONSTANT_NODES |= {"\\" + name: Node("domain", text=name) for name in "ZNQC"}
_CONSTANT_NODES["\\dots"] = Node("sym", text="…")
_DELIMITED_FUNCTIONS = {"|": ("|", "abs"), "⌊": ("⌋", "floor"), "⌈": ("⌉", "ceil")}
_BRACED = ("{", "num", "}")
_DEGREE = make_node("div", _CONSTANT_NODES["\\pi"], make_number(180))
_BIG_OPERATORS = ("\\sum", "\\prod", "\\int", "\\lim")


class AtomParser(OperatorParser):
    @abstractmethod
    def parse_bracketed(self, opening: Token) -> Node: ...

    def parse_atom_from(self, token: Token) -> Node:
        kind = token.kind
        if kind == "num":
            return self.parse_numeral(token.text)
        if kind == "letter" or (kind == "word" and len(token.text) == 1):
            return self.parse_variable(token.text)
        if kind in _CONSTANT_NODES:
            return _CONSTANT_NODES[kind]
        if kind in _DELIMITED_FUNCTIONS:
            self.open_bars += 1
            inner = self.parse_sum()
            self.open_bars -= 1
            self.expect(_DELIMITED_FUNCTIONS[kind][0])
            return make_node("call", inner, text=_DELIMITED_FUNCTIONS[kind][1])
        if kind in _BIG_OPERATORS:
            return self.parse_big_operator(kind[1:])
        if kind[1:] in FUNCTIONS:
            return self.parse_function(FUNCTIONS[kind[1:]])
        return self.parse_command(token)

    def parse_command(self, token: Token) -> Node:
        match token.kind:
            case "\\frac":
                return make_node("div", self.parse_argument(), self.parse_argument())
            case "\\binom":
                return make_node(
                    "call", self.parse_argument(), self.parse_argument(), text="binomial"
                )
            case "\\sqrt" if self.accept("["):
                degree = self.parse_sum()
                self.expect("]")
                return make_node("call", self.parse_argument(), degree, text="root")
            case "\\sqrt" | "\\surd" | "\\cbrt":
                inner = (
                    make_number(digits.text)
                    if (digits := self.accept("num"))
                    else self.parse_argument()
                )
                return make_node(
                    "call", inner, make_number(3 if "cb" in token.kind else 2), text="root"
                )
            case "\\angle" | "\\triangle":
                return self.parse_atom()
            case "\\overline":
                return make_node("apply", self.parse_argument(), text="overline")
        return self.parse_bracketed(token)

    def parse_numeral(self, digits: str) -> Node:
        if "." in digits and (self.is_next("\\overline") or self.is_next("(", "num", ")")):
            period = self.parse_argument() if self.accept("\\overline") else self.parse_atom()
            return _build_repeating_decimal(digits, period.text)
        if self.accept("_"):
            return make_node("based", make_number(digits), text=self.parse_subscript())
        if digits.isdigit() and (part := self.parse_proper_fraction()):
            return make_node("add", make_number(digits), part)
        return make_number(digits)

    def parse_proper_fraction(self) -> Node | None:
        """Parse the fractional part of a mixed number, or backtrack and return None."""
        start, saved_tokens = self.position, self.tokens.copy()
        if self.is_next("num", "/", "num"):
            part = make_node("div", make_number(self.peek().text), make_number(self.peek(2).text))
            self.position += 3
        elif self.is_next("\\frac", *_BRACED, *_BRACED) or (
            self.is_next("\\frac", "num") and self.peek(2).kind != "{"
        ):
            part = self.parse_atom()
        else:
            return None
        numerator, denominator = (child.text if child.op == "num" else "" for child in part.args)
        if numerator.isdigit() and denominator.isdigit() and int(numerator) < int(denominator):
            return part
        self.position, self.tokens = start, saved_tokens
        return None

    def parse_subscript(self) -> str:
        if not self.accept("{"):
            return self.expect("num", "letter", "word", "\\max", "\\min").text
        parts, depth = [], 1
        while depth := depth + self.is_next("{") - self.is_next("}"):
            if (token := self.peek()) is END:
                raise ParseError
            parts.append(token.text or token.kind.lstrip("\\"))
            self.position += 1
        self.position += 1
        return re.sub("[{}]", "", "".join(parts))

    def parse_variable(self, name: str) -> Node:
        while token := self.accept("_", "'"):
            name += "'" if token.kind == "'" else "_" + self.parse_subscript()
        applied = self.is_next("(", "letter", ")") or self.is_next("(", "num", ")")
        if self.is_next("(") and (name[0] in "fg" or (applied and self.peek(3).kind == "=")):
            inner = self.parse_atom()
            return Node("apply", inner.args if inner.op == "seq" else (inner,), name)
        return self.make_symbol(name)

    def parse_function(self, name: str) -> Node:
        base = self.parse_argument() if name == "log" and self.accept("_") else None
        exponent = self.parse_exponent() if self.accept("^") else None
        if exponent == make_node("neg", make_number(1)) and "a" + name in FUNCTIONS:
            name, exponent = "a" + name, None
        inner = self.parse_atom() if self.is_next("(") else self.parse_operand()
        if (inner.op, inner.text) == ("unit", "°"):
            inner = make_node("mul", *inner.args, _DEGREE)
        args = inner.args if inner.op == "seq" else (inner,)
        node = Node("call", args, "ln" if base else name)
        if base:
            node = make_node("div", node, make_node("call", base, text="ln"))
        return make_node("pow", node, exponent) if exponent else node

    def parse_operand(self) -> Node:
        """Parse a function argument that has no brackets, as in `\\sin 2x \\cos x`."""
        factors = [self.parse_power()]
        while self.peek().kind in ("letter", "\\pi") and self.peek().text != "d":
            factors.append(self.parse_power())
        if self.accept("°"):
            factors.append(_DEGREE)
        return factors[0] if len(factors) == 1 else Node("mul", tuple(factors))

    def parse_big_operator(self, name: str) -> Node:
        """Parse a sum, product, integral or limit. The node's args are body, variable, bounds."""
        self.expect("_")
        if name == "int":
            return self.parse_integral()
        self.expect("{")
        variable = self.make_symbol(self.expect("letter").text)
        self.expect("=", "→")
        bounds = [self.parse_sum()]
        self.expect("}")
        if name != "lim":
            self.expect("^")
            bounds.append(self.parse_argument())
        return make_node(name, self.parse_product(), variable, *bounds)

    def parse_integral(self) -> Node:
        low = self.parse_argument()
        self.expect("^")
        high = self.parse_argument()
        ends = [
            index
            for index in range(self.position, len(self.tokens))
            if self.tokens[index].text == "d"
        ]
        if not ends:
            raise ParseError
        self.tokens[ends[0]] = Token("differential")
        body = self.parse_sum()
        self.expect("differential")
        return make_node("int", body, self.make_symbol(self.expect("letter").text), low, high)


def _build_repeating_decimal(digits: str, period: str) -> Node:
    if not period.isdigit():
        raise ParseError
    zeros = "0" * len(digits.partition(".")[2])
    tail = make_node("div", make_number(period), make_number("9" * len(period) + zeros))
    return make_node("add", make_number(digits), tail)
