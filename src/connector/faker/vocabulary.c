#include "connector/faker/vocabulary.h"

/* Email addresses, domains and telephone numbers are in the ranges that are reserved for examples. */
const tr_faker_vocabulary_entry tr_faker_vocabulary[] = {
    {"bool.bool random.nextboolean", .regex = "true|false"},
    {"number.digit number.randomdigit", .regex = "[0-9]"},
    {"number.randomdigitnotzero", .regex = "[1-9]"},
    {"number.positive", .expression = "#{random.nextInt '1','2147483647'}"},
    {"number.negative", .expression = "#{random.nextInt '-2147483648','-1'}"},
    {"random.nextdouble random.nextfloat", .regex = "0\\.[0-9]{7}"},
    {"name.firstname",
     .regex = "Aaron|Abigail|Adam|Aisha|Alice|Amir|Ana|Andre|Bianca|Boris|Brian|Carla|Carlos|Chen|Chloe|"
              "Daniel|Deepa|Diego|Elena|Emeka|Emma|Erik|Fatima|Felix|Fiona|George|Grace|Hana|Hassan|Henry|"
              "Ines|Isaac|Ivan|Jack|Jamal|Julia|Karen|Kenji|Laura|Leo|Lucia|Marco|Maria|Mei|Nadia|Noah|"
              "Olga|Omar|Oscar|Paula|Peter|Priya|Rafael|Rosa|Samuel|Sofia|Tariq|Tina|Uma|Victor|Wendy|Yara|"
              "Yusuf|Zoe"},
    {"name.lastname", .regex =
                          "Abbott|Adams|Ali|Alvarez|Baker|Becker|Bennett|Brown|Carter|Chavez|Clark|Cohen|Costa|Davis|"
                          "Diaz|Dubois|Evans|Fischer|Foster|Garcia|Gupta|Hansen|Hayes|Hughes|Ito|Ivanov|Jensen|Johnson|"
                          "Khan|Kim|Kowalski|Larsen|Lee|Lopez|Martin|Meyer|Miller|Moreau|Murphy|Nguyen|Novak|Okafor|"
                          "Olsen|Park|Patel|Perez|Quinn|Reed|Rossi|Santos|Sato|Schmidt|Silva|Singh|Smith|Taylor|Turner|"
                          "Vargas|Walker|Wang|Weber|Wilson|Young|Zhang"},
    {"name.name name.fullname book.author", .expression = "#{name.firstName} #{name.lastName}"},
    {"name.namewithmiddle", .expression = "#{name.firstName} #{name.firstName} #{name.lastName}"},
    {"name.prefix", .regex = "Mr\\.|Mrs\\.|Ms\\.|Dr\\."},
    {"name.suffix", .regex = "Jr\\.|Sr\\.|II|III|PhD"},
    {"name.username internet.username", .expression = "#{name.firstName}.#{name.lastName}", .is_lowercase = true},
    {"name.title job.title",
     .regex = "(Junior|Senior|Lead|Principal) (Sales|Finance|Data|Product|Support|Security) (Analyst|"
              "Engineer|Manager|Consultant)"},
    {"demographic.sex gender.binarytypes", .regex = "Female|Male"},
    {"gender.types", .regex = "Female|Male|Non-binary|Agender|Genderfluid"},
    {"code.ean13 code.gtin13 barcode.ean13 barcode.gtin13", .regex = "20[0-9]{11}"},
    {"code.isbn13", .regex = "978[0-9]{10}"},
    {"address.city address.cityname",
     .regex = "(North |South |East |West |New |Port |Lake |)(Ash|Bright|Clear|Elm|Fair|Glen|Green|Mill|Oak|"
              "River|Spring|Stone)(field|ford|haven|ton|ville|wood)"},
    {"address.streetname", .expression = "#{name.lastName} #{address.streetSuffix}"},
    {"address.streetsuffix", .regex = "Avenue|Court|Drive|Lane|Road|Square|Street|Way"},
    {"address.buildingnumber address.streetaddressnumber", .regex = "[1-9][0-9]{1,3}"},
    {"address.streetaddress", .expression = "#{address.buildingNumber} #{address.streetName}"},
    {"address.secondaryaddress", .regex = "(Apt\\.|Suite) [1-9][0-9]{2}"},
    {"address.zipcode address.postcode", .regex = "[0-9]{5}"},
    {"address.fulladdress",
     .expression = "#{address.streetAddress}, #{address.city}, #{address.stateAbbr} #{address.zipCode}"},
    {"address.state", .regex =
                          "Alabama|Alaska|Arizona|Arkansas|California|Colorado|Connecticut|Delaware|Florida|Georgia|"
                          "Hawaii|Idaho|Illinois|Indiana|Iowa|Kansas|Kentucky|Louisiana|Maine|Maryland|Massachusetts|"
                          "Michigan|Minnesota|Mississippi|Missouri|Montana|Nebraska|Nevada|New Hampshire|New Jersey|"
                          "New Mexico|New York|North Carolina|North Dakota|Ohio|Oklahoma|Oregon|Pennsylvania|Rhode "
                          "Island|South Carolina|South Dakota|Tennessee|Texas|Utah|Vermont|Virginia|Washington|West "
                          "Virginia|Wisconsin|Wyoming"},
    {"address.stateabbr",
     .regex = "AL|AK|AZ|AR|CA|CO|CT|DE|FL|GA|HI|ID|IL|IN|IA|KS|KY|LA|ME|MD|MA|MI|MN|MS|MO|MT|NE|NV|NH|NJ|"
              "NM|NY|NC|ND|OH|OK|OR|PA|RI|SC|SD|TN|TX|UT|VT|VA|WA|WV|WI|WY"},
    {"address.country country.name",
     .regex = "Argentina|Australia|Brazil|Canada|Chile|China|Denmark|Egypt|France|Germany|Greece|India|"
              "Indonesia|Ireland|Italy|Japan|Kenya|Mexico|Netherlands|Nigeria|Norway|Poland|Portugal|South "
              "Africa|Spain|Sweden|Thailand|United Kingdom|United States|Vietnam"},
    {"address.countrycode",
     .regex = "AR|AU|BR|CA|CL|CN|DK|EG|FR|DE|GR|IN|ID|IE|IT|JP|KE|MX|NL|NG|NO|PL|PT|ZA|ES|SE|TH|GB|US|VN"},
    {"country.countrycode2", .expression = "#{address.countryCode}", .is_lowercase = true},
    {"address.latitude", .expression = "#{number.randomDouble '6','-90','90'}"},
    {"address.longitude", .expression = "#{number.randomDouble '6','-180','180'}"},
    {"address.timezone", .regex =
                             "Africa/Cairo|America/Chicago|America/New_York|America/Sao_Paulo|Asia/Kolkata|Asia/Tokyo|"
                             "Australia/Sydney|Europe/Berlin|Europe/London"},
    {"phonenumber.phonenumber phonenumber.cellphone", .regex = "[2-9][0-9]{2}-555-01[0-9]{2}"},
    {"idnumber.valid idnumber.ssnvalid", .regex = "9[0-9]{2}-[0-9]{2}-[0-9]{4}"},
    {"internet.uuid internet.uuidv4", .regex = "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"},
    {"internet.emailaddress internet.safeemailaddress",
     .expression = "#{internet.username}@example.#{internet.domainSuffix}"},
    {"internet.domainsuffix", .regex = "com|net|org"},
    {"internet.domainword", .expression = "#{name.lastName}", .is_lowercase = true},
    {"internet.domainname", .expression = "#{internet.domainWord}.example.#{internet.domainSuffix}"},
    {"internet.url company.url", .expression = "https://#{internet.domainName}/#{lorem.word}"},
    {"internet.slug", .expression = "#{lorem.word}_#{lorem.word}"},
    {"internet.password", .regex = "[a-z0-9]{8,16}"},
    {"internet.ipv4address internet.publicipv4address",
     .expression = "#{random.nextInt '11','99'}.#{random.nextInt '256'}.#{random.nextInt "
                   "'256'}.#{random.nextInt '1','254'}"},
    {"internet.privateipv4address",
     .expression = "10.#{random.nextInt '256'}.#{random.nextInt '256'}.#{random.nextInt '1','254'}"},
    {"internet.ipv6address", .regex = "2001:0db8(:[0-9a-f]{4}){6}"},
    {"internet.macaddress", .regex = "[0-9a-f]{2}(:[0-9a-f]{2}){5}"},
    {"internet.port", .expression = "#{random.nextInt '1','65535'}"},
    {"internet.httpmethod", .regex = "GET|POST|PUT|PATCH|DELETE|HEAD"},
    {"internet.useragent internet.useragentany",
     .regex = "Mozilla/5\\.0 \\((Windows NT 10\\.0; Win64; x64|Macintosh; Intel Mac OS X 10_15_7|X11; Linux "
              "x86_64)\\) (Gecko/20100101 Firefox/12[0-5]\\.0|AppleWebKit/537\\.36 Chrome/12[0-5]\\.0 "
              "Safari/537\\.36|AppleWebKit/605\\.1\\.15 Version/17\\.[0-5] Safari/605\\.1\\.15)"},
    {"company.name", .expression = "#{name.lastName} #{company.suffix}"},
    {"company.suffix", .regex = "Inc|LLC|Group|Partners"},
    {"company.industry", .regex =
                             "Agriculture|Banking|Construction|Education|Energy|Health Care|Insurance|Logistics|Media|"
                             "Retail|Software|Tourism"},
    {"commerce.department",
     .regex = "Automotive|Books|Clothing|Computers|Electronics|Games|Garden|Grocery|Health|Home|Music|"
              "Shoes|Sports|Tools|Toys"},
    {"commerce.material", .regex = "Bamboo|Ceramic|Copper|Cotton|Glass|Leather|Plastic|Steel|Wooden|Wool"},
    {"commerce.productname",
     .expression = "#{regexify 'Compact|Classic|Folding|Large|Modern|Portable|Slim|Sturdy'} "
                   "#{commerce.material} #{regexify 'Bag|Bottle|Bowl|Chair|Clock|Desk|Hat|Lamp|Shelf|Wallet'}"},
    {"color.name commerce.color",
     .regex = "black|blue|brown|cyan|gold|green|grey|indigo|magenta|olive|orange|pink|purple|red|silver|"
              "teal|white|yellow"},
    {"color.hex", .regex = "#[0-9A-F]{6}"},
    {"currency.code money.currencycode country.currencycode",
     .regex = "AUD|BRL|CAD|CHF|CNY|DKK|EUR|GBP|HKD|INR|JPY|KRW|MXN|NOK|NZD|PLN|SEK|SGD|USD|ZAR"},
    {"business.creditcardnumber finance.creditcard", .regex = "[45][0-9]{3}(-[0-9]{4}){3}"},
    {"business.creditcardtype", .regex = "visa|mastercard|american_express|discover"},
    {"lorem.character", .regex = "[a-z0-9]"},
    {"lorem.word", .regex =
                       "anchor|autumn|basket|bridge|candle|canyon|circle|cloud|copper|desert|engine|feather|forest|"
                       "garden|harbor|island|journey|kettle|ladder|lantern|market|meadow|mirror|needle|number|ocean|"
                       "orchard|paper|pencil|planet|quarry|ribbon|river|saddle|shadow|signal|silver|station|summer|"
                       "thunder|timber|tunnel|valley|village|window|winter"},
    {"lorem.paragraph", .expression = "#{lorem.sentence} #{lorem.sentence} #{lorem.sentence}"},
    {},
};
