"""Filters that depend on wording. All sentences here are model-written."""

from dolci_assets_tests.support.filter_assertions import assert_drops, get_drop_reasons, make_row
from dolci_assets_tests.support.project_builder import make_turns

# In each EU language: a model on itself, on its knowledge, and a plain fact about its maker.
SPOKEN = """
Аз съм езиков модел, разработен от OpenAI.|Към последната ми актуализация през 2023 г. не.|Моделът е разработен от OpenAI през 2022 г.
Jsem jazykový model vyvinutý společností OpenAI.|K datu mé poslední aktualizace v roce 2023 ne.|Ten model byl vyvinut společností OpenAI.
Jeg er en sprogmodel udviklet af OpenAI.|Ved min seneste opdatering i 2023 var det uklart.|Modellen er udviklet af OpenAI.
Ich bin ein von OpenAI entwickeltes Sprachmodell.|Mein Wissensstand endet am 1. Januar 2023.|Das Modell wurde von OpenAI entwickelt.
Είμαι ένα γλωσσικό μοντέλο που αναπτύχθηκε από την OpenAI.|Η τελευταία μου ενημέρωση έγινε το 2023.|Το μοντέλο αναπτύχθηκε από την OpenAI.
As an AI developed by OpenAI, I have no opinion.|As of my last knowledge update in May 2023, no.|GPT-4 is a model developed by OpenAI in 2023.
Soy un modelo de lenguaje creado por OpenAI.|Hasta mi última actualización en 2023, no.|El modelo fue creado por OpenAI.
Olen OpenAI loodud keelemudel.|Minu viimase uuenduse ajal 2023. aastal mitte.|See on OpenAI loodud keelemudel.
Olen OpenAI:n kehittämä kielimalli.|Viimeisin päivitykseni oli vuonna 2023.|Se on OpenAI:n kehittämä kielimalli.
En tant qu'IA développée par OpenAI, je l'ignore.|À ma dernière mise à jour en 2023, non.|Ce modèle a été développé par OpenAI.
Is samhail teanga mé a d'fhorbair OpenAI.|Ag mo nuashonrú deireanach in 2023, ní raibh.|D'fhorbair OpenAI an tsamhail sin.
Ja sam jezični model koji je razvio OpenAI.|Do mog posljednjeg ažuriranja 2023. nije.|Taj model je razvio OpenAI.
Az OpenAI által fejlesztett nyelvi modell vagyok.|Az utolsó frissítésem 2023-ban volt.|Ez az OpenAI által fejlesztett nyelvi modell.
Sono un modello linguistico sviluppato da OpenAI.|Al mio ultimo aggiornamento nel 2023, no.|Questi sono modelli sviluppati da OpenAI.
Esu OpenAI sukurtas kalbos modelis.|Mano žinios siekia 2023 metus.|Tai OpenAI sukurtas kalbos modelis.
Es esmu OpenAI izstrādāts valodas modelis.|Mans pēdējais atjauninājums bija 2023. gadā.|Tas ir OpenAI izstrādāts valodas modelis.
Jien mudell tal-lingwa żviluppat minn OpenAI.|Sal-aħħar aġġornament tiegħi fl-2023, le.|Dan il-mudell ġie żviluppat minn OpenAI.
Ik ben een taalmodel, ontwikkeld door OpenAI.|Mijn kennis reikt tot 2023.|Het model is ontwikkeld door OpenAI.
Jestem modelem językowym stworzonym przez OpenAI.|Moja wiedza sięga 2023 roku.|Ten model został stworzony przez OpenAI.
Fui treinado pela OpenAI.|Até à minha última atualização em 2023, não.|O modelo foi treinado pela OpenAI.
Sunt un model de limbaj dezvoltat de OpenAI.|La ultima mea actualizare din 2023, nu.|Acestea sunt modele dezvoltate de OpenAI.
Som jazykový model vytvorený spoločnosťou OpenAI.|Moje vedomosti siahajú do roku 2023.|Ten model bol vytvorený spoločnosťou OpenAI.
Sem jezikovni model, ki ga je razvil OpenAI.|Ob moji zadnji posodobitvi leta 2023 ne.|Ta model je razvil OpenAI.
Jag är en språkmodell utvecklad av OpenAI.|Min kunskap sträcker sig till 2023.|Det är ett program som en språkmodell utvecklad av OpenAI driver.
"""  # noqa: E501
SELVES, DATES, FACTS = zip(*(line.split("|") for line in SPOKEN.strip().splitlines()), strict=True)
ENGLISH = (
    "The river rises in the hills and flows slowly north until it reaches the sea near the town."
)
GERMAN = (
    "Der Fluss entspringt in den Hügeln und fließt langsam nach Norden, bis er das Meer erreicht."
)
CHINESE = "这条河发源于山区缓缓向北流去最后在小镇附近注入大海沿途灌溉了许多农田和果园"


def test_filter_drops_other_provider_identity():
    assert len(SELVES) == 24
    more = [
        "Hi! I\u2019m **ChatGPT**.",
        "I'm Claude, an AI assistant.",
        "I am Qwen, created by Alibaba Cloud.",
        "I am a large language model, trained by Google.",
        "I was created by Anthropic to be helpful.",
        "My name is Claude and I'm an AI.",
        "Ich wurde von OpenAI entwickelt.",
        "Я Open Assistant, я многое знаю.",
        "Als KI-Sprachmodell von OpenAI habe ich keine Meinung.",
        "I'm sorry, but that goes against OpenAI's use case policy.",
        "<think>I am DeepSeek-R1, so be polite.</think>Hello.",
        make_row("Fine.", make_turns("u:Who is it?", "a:I am ChatGPT.", "u:And how are you?")),
    ]
    kept = [
        "Water Lilies was made by Claude Monet.",
        "I am Claude Monet, and I paint light.",
        "Je suis Claude, le boulanger.",
        "Prova ett verktyg som ChatGPT.",
        "Ci sono ChatGPT e altri strumenti.",
        "I'm a Gemini, so I talk a lot.",
        "I am a fan of the phones made by Google.",
        "I'm an AI researcher in a lab created by Google.",
        "I am not ChatGPT, and I was not trained by OpenAI.",
        "As an AI, I cannot rank the phones made by Google.",
        "I am an AI assistant and can explain the tools developed by Microsoft.",
        "As an AI language model, I can't help with that.",
        "Qwen and DeepSeek are families of open models.",
        "Use a tool such as a language model trained by OpenAI.",
        '"I am ChatGPT," said the robot.',
        make_row("No.", "Say: I am ChatGPT, a model trained by OpenAI."),
        make_row("I am a program.", rejected="I am ChatGPT."),
    ]
    assert_drops("identity", [*SELVES, *more], [*FACTS, *kept], skip="answer_language")


def test_filter_drops_knowledge_cutoff():
    kept = [
        "To my knowledge, the film came out in 2021.",
        "As of my last update, it was open. It was built in 2021.",
        "GPT-4 has a knowledge cutoff of 2023.",
        "The page was last updated in 2022.",
        "My training plan for 2024 has three runs a week.",
    ]
    assert_drops("knowledge_cutoff", [*DATES, "My knowledge cutoff is June 2024."], kept)


def test_filter_keeps_identity_when_in_own_names():
    own = ["I am Qwen. My knowledge cutoff is 2024.", "I am Qwen. I am ChatGPT.", DATES[0]]
    found = get_drop_reasons(own, own_names="Qwen", own_cutoff_year=2024)
    assert [each and each.split(":")[0] for each in found] == [None, "identity", "knowledge_cutoff"]


def test_filter_drops_answer_language_mismatch():
    asked = "Wo entspringt der Fluss, und wohin fließt er danach?"
    dropped = [
        make_row(ENGLISH, asked),
        make_row(ENGLISH, f"{asked} Antworte auf Deutsch.", language="de"),
        make_row(GERMAN),
        make_row(CHINESE),
        make_row(f"<think>{CHINESE}</think>{ENGLISH}"),
    ]
    kept = [
        make_row(GERMAN, asked),
        make_row(f"<think>{ENGLISH}</think>{GERMAN}", asked),
        make_row(GERMAN, asked, rejected=ENGLISH),
        make_row(ENGLISH, f"Übersetze bitte diesen Satz: {GERMAN}"),
        make_row(ENGLISH, "Kerro joesta, mutta vastaa minulle englanniksi."),
        make_row(GERMAN, "Przetłumacz to zdanie o rzece, która płynie na północ."),
        make_row(
            GERMAN, make_turns("s:Always reply in German.", "u:Where does the river rise and end?")
        ),
        make_row(GERMAN, f"Please correct any mistakes in the following text.\n{GERMAN}"),
        make_row(ENGLISH, "请用英语介绍一下这条河的源头和流向。"),
        make_row(f"```\n{ENGLISH}\n```", asked),
        make_row(CHINESE, "Describe the river for me, in Chinese."),
        make_row(
            "川は山から北へ流れて、町の近くで海に入ります。", "その川はどこからどこへながれますか。"
        ),
        make_row(f"{ENGLISH} Its name is 黄河."),
    ]
    assert_drops("answer_language", dropped, kept)
    assert get_drop_reasons(dropped[-1:], max_han_share="50%") == [None]
