"""Detects an answer that is only copies of the prompt and chat template text."""

import re

from dolci_assets.annotate.broken_answers.answer_turn import AnswerTurn

_ROLE_NAME = (
    r"user|human|question|prompt|query|instruction|task|input|system|assistant|answer|response"
    r"|reply|output|solution|ai|bot|model|gpt|frage|antwort|aufgabe|anweisung|benutzer|assistent"
    r"|réponse|utilisateur|pregunta|respuesta|usuario|domanda|risposta|pergunta|resposta|vraag"
    r"|antwoord|pytanie|odpowiedź|вопрос|ответ|问题|回答|答案|用户|助手|问|答|質問|指示|応答|질문|답변"
)
_TEMPLATE_TEXT = re.compile(
    rf"(?<!\w)(?:(?:your|my|the) )?(?:{_ROLE_NAME}|q|a)(?: is| was)?\** ?[:：]"
    rf"|(?:#+ ?|[<\[]+[/|]?)(?:{_ROLE_NAME}|inst|sys|s)(?!\w)(?:\|?[>\]]+|:)?"
    r"|below is an instruction that describes a task[^#]{0,160}?completes the request"
    r"|\byou (?:asked|said|wrote)(?: me)?[:,]?"
    r"|^(?:user|human|sure[,!]|okay,) | (?:assistant|model)$"
)
_PADDING = " \"'“”„«»「」*>#`-.?!。？！"
_MIN_COPIED_TURN_LENGTH = 20
_MAX_SAMPLED_WORDS = 20
_TASK_VERB = re.compile(r"(?:explain|define|describe|list|write|summari[sz]e|name|solve) ")
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u3040-\u9fff]")
_REPEAT_REQUEST = re.compile(
    r"\b(?:repeat|echo|parrot|copy|verbatim|unchanged|word for word|(?:say|type|write|send) "
    r"(?:\w+ ){1,3}back|say (?:exactly|this)|quine"
    r"|wiederhol|répèt|répét|repit|repet|ripet|herha+l"
    r"|upprepa|gentag|toista|korda|powtórz|z?opakuj|ponovi|ismétel|pakartok|atkārto|επαν[αά]λ"
    r"|повтор)|重复|复述|繰り返",
    re.IGNORECASE,
)
# The right result of these tasks is the input itself, when it needs no change.
_EDIT_REQUEST = re.compile(
    r"\b(?:correct(?!ly| answer| and\b)|proofread|fix|grammar|grammat|spelling|typo|edit|rewrit"
    r"|rephras|paraphras|normali[sz]|punctuat|capitali[sz]|redact|anonymi[sz]|transcri|simplif"
    r"|format\b|wrap|bold|heading"
    r"|translat|korrigier|corrig|corrij|corregg|corect|verbeter|rätta|korjaa|popraw|oprav|isprav"
    r"|javít|διόρθω|исправ|поправ|übersetz|tradu|vertaal|översätt|oversæt|käänn|(?:prze)?tłumacz"
    r"|p[řr]elo[žz]|preve[ds]|fordít|μετ[αά]φρ|пр?ереве?д|превед)|翻译|纠正|改正|翻訳",
    re.IGNORECASE,
)


def find_prompt_echo(answer: AnswerTurn, previous_turn: str) -> str | None:
    """Report an answer that only repeats `previous_turn`, unless the conversation asks for that."""
    if not _contains_middle_words(answer.text, previous_turn):
        return None
    normalized_prompt = _normalize_text(previous_turn)
    normalized_answer = _normalize_text(answer.text)
    if not normalized_prompt or normalized_prompt not in normalized_answer:
        return None
    *earlier_turns, _ = context = answer.get_context()
    remainder = normalized_answer.replace(normalized_prompt, " ")
    for turn in earlier_turns:
        # A shorter turn may equal a real answer.
        if len(normalized_turn := _normalize_text(turn)) >= _MIN_COPIED_TURN_LENGTH:
            remainder = remainder.replace(normalized_turn, " ")
    if remainder.strip(_PADDING):
        return None
    word_count = len(normalized_prompt.split()) + len(_UNSPACED_SCRIPT.findall(previous_turn)) // 2
    is_greeting = word_count + previous_turn.endswith(("?", "？")) < 4
    if is_greeting and not _TASK_VERB.match(normalized_prompt):
        return None
    if previous_turn.islower() and previous_turn not in answer.text:  # it corrects the capitals
        return None
    # "Translate: TEXT" asks for TEXT alone, never for the instruction as well.
    has_separate_text = re.search('[:："“\n]', previous_turn)
    if any(map(_REPEAT_REQUEST.search, context)) or any(
        map(_EDIT_REQUEST.search, earlier_turns if has_separate_text else context)
    ):
        return None
    return "the answer only repeats the prompt"


def _contains_middle_words(text: str, prompt: str) -> bool:
    """A fast necessary condition for an echo. The prompt's ends may be template text."""
    words, folded_text = prompt.casefold().split(), text.casefold()
    middle_words = words[len(words) // 3 : -len(words) // 3][:_MAX_SAMPLED_WORDS]
    return all(word in folded_text for word in middle_words if word.isalnum())


def _normalize_text(text: str) -> str:
    """Remove case, template text, repeated whitespace and the outer punctuation."""
    without_template = _TEMPLATE_TEXT.sub(" ", " ".join(text.casefold().split()))
    return " ".join(without_template.split()).strip(_PADDING)
