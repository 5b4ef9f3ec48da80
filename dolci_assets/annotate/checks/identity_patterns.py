"""How a model speaks of itself, in the 24 EU languages. Each list holds regular expressions."""

from dolci_assets.text.trigger_search import expand_braces


def _join_alternatives(*lines: str) -> str:
    return f"(?:{'|'.join(lines)})"


I_AM = _join_alternatives(
    "i am|i'm|my (?:\\w+ )?name is|call me|ich bin|bin ich|ich heiße|mein name ist|je suis"
    "|je m'appelle",
    "soy|me llamo|mi nombre es|mi chiamo|sou|chamo-me|meu nome é|ik ben|ben ik|mijn naam is",
    "jag är|jag heter|jeg er|jeg hedder|nimeni on|minu nimi on|jestem|nazywam się",
    "jmenuji se|volám sa|ja sam|zovem se|ime mi je|vagyok|a nevem|mă numesc|esu|esmu",
    "mano vardas|mani sauc|is mise|jien|jiena|jisimni|είμαι|ονομάζομαι|съм|казвам се",
    "меня зовут|мене звати",
    # Inside a clause these mean "they are", "like", "without" or "I have".
    r"(?:^|(?<=[,:] )|(?:io|eu|ja|já|jaz|ma|minä|mina) )"
    r"(?:(?:sono|sunt)(?! \w+[ie]\b)|som(?! e[nt]+\b)|sem|jsem|olen|я(?: [—–-])?)",
)
AS_A = _join_alternatives(
    "as|being|als|en tant qu[e']|como|come|in quanto|in qualità di|enquanto|som|jako|ako|kao|kot",
    "ca|în calitate de|kaip|kā|mar|bħala|ως|σαν|като|mint|kuna",
)
AN_AI = _join_alternatives(
    r"(?:ai|ki|ia|ui|si|mi|di|llm|ии|τν)\b(?![ -](?:research|engineer|expert|developer"
    r"|enthusiast))",
    r"\w*(?:model|modèl|modèle|mudel|malli|assist|asist|asyst|avustaj|chatbot|tekoäly"
    r"|tehisintell)\w*",
    r"\w*(?:intel+igen|intelekt|μοντέλο|βοηθός|νοημοσύνη|модел|асистент|интелект)\w*",
    r"sh?amhail|mh?únla|cúntóir|mudell|intleacht",
)
# Finnish, Estonian and Hungarian say "as a model" with an ending.
AS_AN_AI = r"\w*(?:mallina|tekoälynä|avustajana|mudelina|intellektina|modellként|asszisztensként)"
CREATION_VERB = _join_alternatives(
    "trained|developed|created|made|built|designed|programmed|powered|based|trainiert|entwickel",
    "erstellt|erschaffen|geschaffen|basier|entraîn|développ|créé|conçu|basé|entrenad|desarroll",
    "cread|basad|addestrat|sviluppat|creat|basat|treinad|desenvolvid|criad|getraind|ontwikkeld",
    "gemaakt|gebaseerd|tränad|utveckla|skapa|trænet|udviklet|skabt|koulutta|kehittä|kehitet|luoma",
    "luonut|treeni|arenda|loodud|loonud|töötatud|wytrenow|opracow|stworz|vytrénov|vyvinu|vytvo",
    "razvi|stvori|stvoren|ustvari|obuč|fejleszt|kifejleszt|létrehoz|készít|betanít|képzett"
    "|antrenat",
    "dezvoltat|sukurt|sukūr|apmokyt|izstrādā|izveido|radīj|apmācī|fh?orb|ch?ruth|oilte|żviluppa",
    "maħluq|imħarreġ|αναπτ[υύ]|δημιουργ|εκπαιδε|разработ|създад|обучен",
)
I_WAS = _join_alternatives(
    "i was|i've been|i have been|ich wurde|wurde ich|j'ai été|fui|he sido|sono stat[oa]|ik werd",
    "jag har blivit|jag blev|jeg blev|minut|mind|zostałem|zostałam|byla? jsem|bola? som|engem",
    "am fost|buvau|mane|mani|tiku|ġejt|бях",
)
CREATED_ME = _join_alternatives(
    "δημιουργήθηκα|αναπτύχθηκα|εκπαιδεύτηκα|(?:cruthaíodh|forbraíodh) mé|my (?:creator"
    "|developer|maker)s?"
)
ME = _join_alternatives("me|mich|mij|mig|mnie|mě|ma|minut|mind|engem|mé")
BY = _join_alternatives(
    "by|from|of|von|par|de|d'|por|da|dalla|di|pela|door|van|av|från|af|fra|przez|od|społeczności",
    "společnost\\w*|spoločnos\\w*|ag|ó|minn|mill|από|της|от|на",
)
POLICY = _join_alternatives(
    "polic|guidelines|richtlinie|nutzungs|politi|polít|polity|beleid|richtlijn|riktlinj"
    "|retningslin",
    "käytän|zasad|zásad|pravil|smernic|irányelv|szabályzat|polasa|beartas|πολιτικ|политик|poliitik",
)
I_CANNOT = _join_alternatives(
    "i can(?:not|'t)|i(?:'m| am) (?:sorry|not able|unable)|i (?:must|apologi[sz]e|have to)"
    "|kann ich",
    "ich kann|je ne peux|no puedo|non posso|não posso|ik kan|kan ik|jag kan|jeg kan|en voi"
    "|ma ei saa",
    "nie mogę|nemohu|nemůžu|nemôžem|ne mogu|ne morem|nem tudok|nu pot|negaliu|nevaru"
    "|ní féidir liom",
    "ma nistax|δεν μπορώ|не мога",
)

# These are triggers, so they list each variant. Each must be near a year to count.
_CUT_OFF = [
    "my {knowledge|training|data|training data} {cut{-| |}off|end{s|ed}|only|goes|extends|stops}",
    "my {knowledge|training data|knowledge base} {is|was} {current|limited|up|only|last|cut"
    "|from|based}",
    "my {last|latest|most recent} {knowledge|training {data|update|cut|in}|data update"
    "|update {in|was}}",
    "{as of|up to|until} my {last|latest|most recent} {update|training}",
    "{i was {last updated|trained on data}|knowledge cut{-| |}off{:| date:}|my cut{-| |}off date}",
    "mein{|e|em|es|er} {wissenss{tand|tichtag}|trainingsdaten|wissen {reicht|endet}|kenntnisstand}",
    "meine{m|s|r} letzten {update|wissens|aktualisierung|trainings{update|stand|daten}}",
    "{ma dernière mise à jour|mes données d'entraînement|ma date {limite|de coupure}}",
    "mes connaissances {s'arrêtent|sont limitées|vont jusqu|datent}",
    "{mi última actualización|mi fecha de corte|mis datos de entrenamiento}",
    "mi{|s} conocimiento{|s} {llega|se limita|solo|está{|n} {actualiz|limit}}",
    "{mio ultimo aggiornamento|miei dati di addestramento|mie conoscenze {si fermano|arrivano"
    "|sono aggiornate}}",
    "{minha última atualização|meus dados de trein|meu conhecimento {vai|está atualizado"
    "|é limitado}}",
    "mijn {laatste {kennis|}update|trainings{gegevens|data}|kennis {reikt|loopt|gaat tot"
    "|is beperkt}}",
    "{min senaste {kunskaps|}uppdatering|mina träningsdata|min kunskap sträcker}",
    "{min {seneste|sidste} {videns|}opdatering|mine træningsdata|min viden {går|rækker}}",
    "{viimeis{in|immän|en|impään} päivitykseni|koulutus{datani|tietoni}|tietoni {ulottuvat"
    "|päättyvät}}",
    "minu {viima{ne|se} {uuendus|värskendus}|treeningandme|teadmised {ulatuvad|piirduvad}}",
    "{moj{a|ej} ostatni{a|ej} aktualizacj|moje dane treningowe|moja wiedza {sięga|kończy"
    "|jest aktualna}}",
    "{m{é|á|oje|ojí} poslední aktualizac|m{é|oje} znalosti {sahají|končí}|m{á"
    "|oje} tréninková data}",
    "{moj{a|ej} posledn{á|ej} aktualizáci|moje {znalosti|vedomosti} {siahajú|končia}}",
    "{mo{g|je|jeg|m|jem} {posljednj|zadnj}{e|eg|em} ažuriranj|moje znanje {seže|sega"
    "|je ograničeno}}",
    "moj{a|e|i} zadnj{a|e|i} posodobit",
    "{{leg|}ut{olsó|óbbi} frissítésem|tudásom {csak|határ|20}|ismereteim {csak|20}"
    "|képzési adataim}",
    "{ultim{a|ei} {mea|mele} actualiz|cunoștințele mele {se opresc|sunt {limitate|actualizate}}}",
    "{mano {paskutini{s|o} atnaujinim|žinios {siekia|apsiriboja}|mokymo duomen}|paskutini{s"
    "|o} mano atnaujinim}",
    "{man{s|a|u|am} pēdēj{ais|ā|o|am} atjaunin|manas zināšanas {sniedzas|ir ierobežotas}}",
    "{{mo|mó} nuashonrú {deireanach|is déanaí}|mo chuid {sonraí oiliúna|eolais suas}}",
    "{aħħar aġġornament tiegħi|għarfien tiegħi {jasal|huwa limitat}}",
    "{τελευταία{|ς} {μου ενημέρωσ|ενημέρωσ{ή|ής} μου}|γνώσεις μου {φτάνουν|σταματούν"
    "|περιορίζονται}}",
    "{последн{ата ми актуализация|ото ми обновяване}|{по|}знанията ми {са до|стигат"
    "|са ограничени}}",
]
CUT_OFF = [
    variant
    for pattern in _CUT_OFF
    for trigger in expand_braces(pattern)
    for variant in {trigger, trigger.replace("'", "\u2019")}
]
