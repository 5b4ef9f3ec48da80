"""The word classes of error messages, in English and other widely used languages.

Each is a lowercase pattern that is valid in Python and RE2, and matches the start of a word.
"""

ERROR_NOUN = (
    "error|exception|fatal|fehler|erreur|errore|erro|fout|błąd|chyba|hiba|eroare|virhe|fel|fejl"
    "|feil|hata|σφάλμα|ошибка|помилка|грешка|错误|錯誤|异常|出错|エラー|오류|خطأ|lỗi"
)
FAILURE = (
    r"error|exception|fail|unable to|cannot|can't|could ?n[o']t|invalid|incorrect|insufficient"
    r"|not (?:be )?(?:found|available|supported|allowed|provided|valid|authori|enough|respond|load)"
    r"|does ?n[o']t exist|no \w+ (?:found|available|received|returned|provided|generated)"
    r"|un(?:available|reachable|supported|authori|expected|processable)|denied|refused|rejected"
    r"|exceed|exhausted|expired|revoked|suspended|disabled|deprecated|decommissioned|blocked"
    r"|flagged|violat|aborted|terminated|interrupted|crashed|disconnected|reached|missing"
    r"|connection (?:\w+ ){0,2}(?:closed|lost)|cancell?ed|not running|no healthy|trouble"
    r"|hit (?:\w+ ){1,3}(?:limit|cap)|must be (?:at |less|greater|between|[<>])"
    r"|too (?:many|long|large)|balance is too low|timed? ?out"
    r"|overloaded|busy|at capacity|high (?:demand|load)"
    r"|out of (?:memory|credits|free)|went wrong|(?:currently|still) loading|rate.?limit|throttl"
    r"|(?:server|netzwerk|verbindungs|system)?fehler"
    r"|fehlgeschlagen|schiefgelaufen|zeitüberschreitung|überschritten|überlastet|ungültig"
    r"|nicht (?:verfügbar|erreichbar|gefunden)|konnte nicht|zu viele"
    r"|erreur|échec|échoué|indisponible|dépassé|expiré|surchargé|introuvable|impossible de"
    r"|erro|fall(?:o\b|ó|id|it)|falh|no disponible|no está disponible|no se pudo"
    r"|excedid|superad|agotad"
    r"|salió mal|indisponível|non disponibile|non riuscit|scadut|superat|andato storto"
    r"|fout\b|mislukt|misgegaan|niet beschikbaar|overschreden|błąd|błęd|niedostępn|przekroczon"
    r"|nie powiod|chyb[aě]|selhal|nedostupn|hiba|eroare|virhe|epäonnistu"
    r"|fel\b|fejl\b|feil\b|misslyckad"
    r"|hata\b|σφάλμα|ошибк|не удалось|недоступ|превышен|истекл|перегружен"
    r"|пошло не так|помилк|грешка"
    r"|失败|失敗|错误|錯誤|异常|出错|超时|逾時|繁忙|不可用|不足|超出|超过|无效|频繁|饱和|过载|不存在"
    r"|故障|出现问题"
    r"|エラー|タイムアウト|できません|超え|混雑|오류|실패|초과|خطأ|فشل|lỗi|kesalahan|gagal"
)
INFRASTRUCTURE = (
    r"api\b|llm|cuda|gpu|ssl|https?\b|json|tcp|dns|socket|endpoint|upstream|backend|gateway|proxy"
    r"|inference|tokens\b|rate.?limit|context.(?:length|window|size)"
    r"|(?:usage|token|message|request|daily) (?:limit|cap)"
    r"|(?:safety|content|usage) (?:filter|polic)"
    r"|hard limit|retries|openai|anthropic|ollama|vllm|gpt-|claude-|bedrock|azure|openrouter"
    r"|токен|接口|上游|密钥|令牌|トークン"
)
"""Terms that rarely occur next to a failure word outside an error message."""
COMPONENT = (
    "serv(?:er|eur|idor)|serwer|model|modèle|request|response|completion|connect|session"
    "|service|stream|deployment|provider|resource|runner|authenticat|quota|anfrage|dienst"
    "|réponse|respuesta"
    "|verbindung|requête|connexion|solicit|conex|richiesta|connessione|verbinding|połączeni"
    "|сервер|модел|запрос|соединени|сервис|服务器|伺服器|模型|请求|請求|网络|连接|响应|系统"
    "|サーバ|モデル|リクエスト|接続|서버|요청|연결"
)
"""The parts of a service that an error message names as failing."""
SERVICE = (
    rf"{COMPONENT}|respond|credit|balance|billing|account|generat|prompt|input"
    r"|output|network|process|header|payload|worker|safety|engine"
    r"|temporar|currently|at this time|timed? ?out|limit|maximum|exit (?:status|code)"
    r"|antwort|zeitüberschreitung|vorübergehend|derzeit|kontingent"
    r"|générat|délai|resposta|servi[cçz]"
    r"|límite|risposta|verzoek|tijdelijk|żądani|usług"
    r"|обработ|ответ|лимит|временно"
    r"|服务|服務|调用|额度|余额|超时|生成"
    r"|応答|サービス|タイムアウト|응답|서비스"
)
"""Terms that are also common in other subjects."""
RETRY_REQUEST = (
    r"please (?:\w+ ){0,2}(?:try (?:again|later)|retry|wait|check back|refresh)|contact support"
    r"|try again later|warten sie einen"
    r"|retry (?:in|after|later)|versuche?n? (?:sie |es |bitte |später )+(?:erneut|noch)|réessaye"
    r"|(?:inténtal|inténtel|intenta|intente)\S* (?:de nuevo|nuevamente|más tarde)|vuelv. a intent"
    r"|tente novamente|riprova|probeer het|spróbuj ponownie|zkuste to|próbál\S* újra|încercați din"
    r"|yritä (?:\S+ )?uudelleen|försök igen|prøv igj?en|tekrar dene|δοκιμάστε ξανά"
    r"|coba lagi|thử lại"
    r"|повторите (?:попытку|запрос)|попробуйте (?:позже|снова|ещ)|спробуйте|опитайте отново"
    r"|稍[后後候]再?重?[试試]|[请請]重[试試]|お試しください|再試行|다시 시도|المحاولة"
)
RUNTIME_MESSAGE = (
    r"object (?:is not (?:subscriptable|iterable|callable)|has no attribute)|index out of range"
    r"|expecting value: line|cannot read propert|unexpected (?:token|end of json|eof)|errno -?\d"
    r"|e(?:connre|timedout|notfound)|fetch failed|failed to fetch$|socket hang up|broken pipe"
    r"|segmentation fault|deadline exceeded|connection (?:refused|reset|aborted)|event loop is"
    r"|server disconnected|read timed out"
    r"|^(?:\d{3} )?(?:insufficient (?:balance|credits|quota)|quota exceeded|overloaded)\W*$"
)
"""What runtimes and services print without a label, as in `str(exception)`."""
