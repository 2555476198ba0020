"""The words that tell what a number is, by their role, in many languages.

A word that ends in `*` may take an ending. Words in scripts without spaces, and in Korean, are
found inside a run of letters. No language is detected, so a word belongs here only if it means
nothing misleading in another. `words` handles case, accents, compounds and attached articles.
"""

# ruff: noqa: RUF001

VOCABULARY = {
    # Any number that follows is a phone number.
    "phone": """
        phone phones telephone tel tele ph mobile mob cell cellphone fax telefax landline hotline
        helpline whatsapp viber voicemail pager msisdn phonenumber
        telefon* teléfono* téléphone* telefoon* tél tlf tfn tfno telf telp telepon handy mobil
        mobiel mobiele móvil celular cellulare telemóvel festnetz durchwahl rufnummer gsm komórk*
        puhelin* simu thoại sđt τηλέφων* τηλ κινητ* телефон* тел мобильн* мобільн* моб сотов*
        هاتف* جوال* موبايل* تليفون* تلفون* واتساب تلفن* موبایل* فون טלפון נייד פלאפון
        फोन मोबाइल दूरभाष ফোন মোবাইল தொலைபேசி கைபேசி
        电话 電話 手机 手機 座机 热线 传真 傳真 致电 致電 携帯 전화 휴대폰 핸드폰 팩스 โทร มือถือ
    """,
    # A number that follows is a phone number if it looks like one.
    "call": """
        call called calling dial dialed dialled ring reachable contact* callback sms texted
        telegram wechat portable appelez appeler
        appelle appelé rappelez rappeler rappelle joindre joignable joignez composez
        llam* llám* marque comunica* comuníca* comuníque* localiza* escríbe* escribi*
        ligue ligar liga ligou ligação contat* chama chame fale chiam* richiam* recapito
        ruf rufe rufen anruf* rückruf* zurückrufen erreich* kontakt* bel belt bellen gebeld
        terugbellen bereiken bereikbaar zadzwo* dzwo* oddzwo* skontakt* zavol* volej* hívj* hívh*
        sună sunați sunati ringa ringe soita soittaa ara arayın arayabilir* arayabilirsiniz
        ulaşın ulaşabilirsiniz iletişim* irtibat* numaram hubungi menghubungi kontak gọi
        tawag* nipigie piga καλέστε κάλεσε επικοινων*
        звон* позвон* перезвон* дозвон* свяж* связаться связи контакт* набер* дзвон* подзвон*
        зателефону* обад* اتصل* اتصال* تواصل* كلمني رقمي رقمه رقمها رقمك رقمنا تماس زنگ رابطہ
        התקשר* תתקשר* חייג* कॉल संपर्क सम्पर्क কল যোগাযোগ
        联系 聯繫 聯絡 联络 拨 撥 打给 打給 请打 請打 微信 電 連絡 かけて 연락 문자 ติดต่อ เบอร์
    """,
    # As "call", but these also stand before ids and counts.
    "place": """
        text texts message messages contacts reach reached office desk home work
        bureau domicile oficina casa büro privat ufficio kantoor thuis zap cel hp
    """,
    "ssn": """
        ssn ssns itin taxpayer nss sozialversicherung* sécu bsn снилс
        社会保障 社會保障 社会安全 社會安全 社保 社安 사회보장 ประกันสังคม
    """,
    # As "ssn", but only just before the number.
    "social": """
        social ss ssa tin soc sociale sociaal sosyal społeczn* социальн* соціальн* اجتماعي* सामाजिक
        सोशल
    """,
    "credit_card": """
        card cards cardnumber creditcard cc ccn pan visa mastercard amex maestro discover diners
        jcb unionpay debit karte karten kreditkarte* carte tarjeta cartão carta kaart karta karty
        kart kartı kartu kort thẻ κάρτα* карта карты карту карте картой картк* بطاقة بطاقت* کارت
        כרטיס कार्ड 卡号 卡號 信用卡 银行卡 銀行卡 カード 카드 บัตรเครดิต
    """,
    "mail": """
        email mail mailto address write send courriel adresse* adres* correo dirección endereço
        indirizzo posta почт* адрес* بريد* ईमेल 邮箱 郵箱 邮件 メール 메일
    """,
    # What follows is an id or an amount.
    "other": """
        id ids uuid guid order orders invoice inv tracking shipment parcel serial sku part model
        item product isbn issn ean upc gtin barcode imei iccid iban transaction txn receipt
        confirmation booking po build version release commit hash checksum crc seed rng nonce prime
        mask constant timestamp ts epoch time ms ns millis milliseconds size bytes count total sum
        change delta net gain amount balance offset max min limit job trace span request incident
        issue batch lot patent doi cas ndc zip price revenue population
        commande facture suivi colis montant prix siren siret pedido factura seguimiento importe
        precio encomenda fatura rastreio valor ordine fattura spedizione importo totale prodotto
        bestell* bestel auftrag* rechnung* sendung* artikel* betrag summe umsatz factuur bedrag
        zamówieni* faktur* przesyłk* kwota objednávk* ordre tilaus* sipariş* takip tutar toplam
        pesanan đơn παραγγελία* заказ* замовлен* накладн* артикул* трек сумм* итого
        طلب* فاتورة شحنة مبلغ إجمالي سفارش הזמנה חשבונית ऑर्डर आर्डर चालान राशि कुल
        订单 訂單 单号 單號 发票 發票 快递 金额 金額 总额 总计 序列 商品 人口 注文 伝票 請求 追跡
        合計 売上 주문 송장 금액 합계 상품 매출 คำสั่งซื้อ พัสดุ
    """,
    # A label that people put before anything, their own numbers included.
    "reference": """
        ref reference case ticket account acct policy code réf référence dossier compte referencia
        cuenta código conta protocolo codice conto konto referenz счёт* счет* код инн حساب खाता
        编号 編號 账号 帳號 账户 口座 계좌 결제
    """,
    "number": """
        # number numbers no nr num line nummer numero número numéro números numéros numer numeru
        numerem numara* numarasından číslo čísle szám* număr* numeroon nomor nombor namba số αριθμ*
        номер* رقم شماره نمبر מספר नंबर नम्बर নম্বর 号码 號碼 番号 号 號 번호 หมายเลข
    """,
    "owner": """
        my our your his her their s whose mon son notre votre leur mi su tu nuestro meu seu teu
        nosso dele dela mio suo tuo nostro mein meine meiner seine seiner ihre ihrer deine unsere
        mijn zijn haar uw jouw ons mój jego jej twój nasz moje můj její mitt hans hennes hendes
        benim onun saya aku tôi của yangu μου του της мой его её ее ваш наш твой мій його її моему
        من שלי שלו שלה मेरा उसका उनका आपका हमारा इनका का میرا আমার তার 的 の 제 내 의 ของ
    """,
    # Prepositions and postpositions with which one calls a number.
    "at": """
        at on au al en pelo para allo unter op pod na på la di kwa sa theo στο по на за على علي عبر
        पर में まで に へ 으로 로 번으로 ที่
    """,
    "of": "of for pour für voor для",
    "is": """
        is are was est es é è ist lautet är er jest je este adalah là είναι это هو است הוא है
        是 为 為 は です 는 은 입니다 คือ
    """,
    # Words that may stand between a label and its number.
    "link": """
        to me us him them the a an or and via directly back now today new x ext security sec that
        this personal private direct own current best le l el il lo o d de du del do da der die das
        het von van nouveau nuevo novo nuovo neue nieuwe nowy новый sécurité moi nous mich uns
        мне нам меня страхован* güvenlik सुरक्षा بي بنا お ご 方式 先 를 을 一下 我
        cô anh chị ấy
    """,
    # After a number, these make it a quantity.
    "unit": """
        kb mb gb tb kib mib gib tib µs hz khz mhz ghz m km kg times per people
        bits seconds tokens rows records items units users requests calls points views visits
        sessions events shares downloads usd eur gbp jpy inr chf cny rmb brl mxn pln rub kr tl zł kč
        dollar* dólar* euro euros pounds pesos reais rupees yen yuan won francs kron* lira złot*
        rupiah đồng habitant* abitanti einwohner* inwoners personas personnes pessoas unidades
        руб* грн человек штук евро доллар* ريال درهم جنيه دينار دولار تومان रुपय* रुपए লোক টাকা
        元 円 人 个 個 件 次 台 美元 欧元 ドル 원 명 개 건 달러 บาท
    """,
}
