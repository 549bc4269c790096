package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/route"
	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/upstream"
	"github.com/lockstep/lockstep/shared/send"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/target"
)

// document validates JSON against the schemas in a node's /openapi.json.
type document struct{ *jsonschema.Compiler }

func documentOf(t *testing.T, c harness.Client) document {
	t.Helper()
	d := document{jsonschema.NewCompiler()}
	if err := d.AddResource("openapi.json", parseJSON(t, c.Get("/openapi.json").Want(t, harness.Success).Body)); err != nil {
		t.Fatal(err)
	}
	return d
}

func parseJSON(t *testing.T, text []byte) any {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

// validate finds the schema under part of a route's description.
func (d document) validate(t *testing.T, route, part string, body []byte) error {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	schema, err := d.Compile(fmt.Sprintf("openapi.json#/paths/%s/%s/%s/content/application~1json/schema",
		url.PathEscape(strings.ReplaceAll(path, "/", "~1")), strings.ToLower(method), part))
	if err != nil {
		t.Fatal(err)
	}
	return schema.Validate(parseJSON(t, body))
}

// agrees checks that the schema allows exactly the bodies that are accepted.
func (d document) agrees(t *testing.T, route string, bodies []string, accepts func(body string) (bool, string)) {
	t.Helper()
	verdicts := map[bool]int{}
	for _, body := range bodies {
		accepted, answer := accepts(body)
		verdicts[accepted]++
		if err := d.validate(t, route, "requestBody", []byte(body)); accepted != (err == nil) {
			t.Errorf("%s %.400s\nthe server: %.200s\nthe schema: %.400v", route, body, answer, err)
		}
	}
	if len(verdicts) != 2 {
		t.Errorf("%s: all %d bodies had the same verdict: %v", route, len(bodies), verdicts)
	}
}

// choices are alternative members of an object; "" adds none.
type choices []string

// oneOf gives a field each of the values, which are JSON.
func oneOf(field string, values ...string) (c choices) {
	for _, value := range values {
		c = append(c, fmt.Sprintf("%q: %s", field, value))
	}
	return c
}

// maybe is oneOf, or no such field.
func maybe(field string, values ...string) choices { return append(oneOf(field, values...), "") }

// anyOne makes one choice among all of the lists.
func anyOne(lists ...choices) (c choices) {
	for _, list := range lists {
		c = append(c, list...)
	}
	return c
}

// objects makes every combination of one choice from each list.
func objects(lists ...choices) []string {
	all := []string{""}
	for _, list := range lists {
		var longer []string
		for _, members := range all {
			for _, member := range list {
				longer = append(longer, strings.Trim(members+","+member, ","))
			}
		}
		all = longer
	}
	for i := range all {
		all[i] = "{" + all[i] + "}"
	}
	return all
}

func jsonString(count int) string { return `"` + strings.Repeat("A", count) + `"` }

func signingSecrets() (secrets []string) {
	for _, tail := range []string{"", "AA==", "AAA=", "AA", "A==="} {
		for _, groups := range []int{7, 8, 20, 21, 22} {
			secrets = append(secrets, `"whsec_`+strings.Repeat("AAAA", groups)+tail+`"`)
		}
	}
	return append(secrets, `""`, "null", jsonString(32))
}

func TestTheSchemaAllowsExactlyTheRequestsThatAreAccepted(t *testing.T) {
	t.Parallel()
	node := harness.Start(t)
	doc := documentOf(t, node.Client)
	source := harness.OK[wire.Source](t, node.Put("/v1/sources/hq", wire.SourceRequest{Users: []string{"*"}, Peer: true}))
	sender := harness.NewMailbox(t).Sender(wire.ChannelEmail)
	sender.Messages = map[string]wire.MessageTemplate{wire.DefaultMessage: {Text: "{value}"}}
	node.AddSender(t, sender)

	ids := []string{`""`, "null", `"Zoë 名"`, `"a\n"`, `"\u007f"`, `"\u0085"`, `"\u00a0"`, jsonString(256), jsonString(257)}
	id := func(field string) choices { return maybe(field, ids...) }
	numbers := func(field string, low, high int) choices {
		return maybe(field, "null", fmt.Sprint(low-1), fmt.Sprint(low), fmt.Sprint(high), fmt.Sprint(high+1), fmt.Sprint(low, ".0"), fmt.Sprint(low, "e0"), fmt.Sprint(low, ".5"))
	}
	var (
		subject, user = oneOf("subject", `"ann"`), oneOf("userId", `"ann"`)
		to            = oneOf("to", `"ann@example.com"`)
		value, short  = maybe("value", `""`, `"1"`), oneOf("newPassword", `"short"`) // The policy's 422 comes before the slow hash.
		version       = maybe("ifVersion", "-1", "0", "9007199254740991", "1e3", "1e30", "9223372036854775808")
		context       = maybe("context", "null", `""`, jsonString(1024), jsonString(1025))
		hash          = `"sha256:` + strings.Repeat("0", 64) + `"`
		hashes        = []string{hash, `""`, "null", `"a b"`, jsonString(513)}
		appType       = maybe("type", `"totp"`, `"hotp"`, `"recovery"`)
		appOptions    = anyOne(id("issuer"), id("account"), id("label"), numbers("digits", 6, 8), numbers("period", 15, 120), oneOf("algorithm", `"SHA512"`, `"MD5"`))
		secret        = oneOf("secret", `"jbsw y3dp-EHPK 3PXP=="`)
		uris          = maybe("uri", `""`, `"otpauth://totp/a"`, `"otpauth://totp/a?secret=JBSWY3DPEHPK3PXP"`, `" OTPAUTH://HOTP?x=y&Secret=JBSWY3DPEHPK3PXP"`)
		sixteen       = strings.Repeat(`"a",`, 15) + `"a"`
		names         = []string{"[]", `[""]`, `["A"]`, `"a"`, `[` + sixteen + `]`, `[` + sixteen + `,"a"]`}
		secretLengths []string
	)
	for length := range 16 {
		secretLengths = append(secretLengths, jsonString(10+length), jsonString(400+length))
	}
	delta := func(lists ...choices) []string { return objects(append(lists, user, oneOf("operator", `"till"`))...) }
	batchOf := func(users int) string {
		return "[" + strings.Join(slices.Repeat(objects(oneOf("userId", `"bob"`), oneOf("hash", hash)), users), ",") + "]"
	}
	hashed, stamped := choices{`"oldHash": "", "newHash": ` + hash}, oneOf("timestamp", "1")

	for route, lists := range map[string][][]string{
		"POST /v1/tokens/refresh": {objects(id("subject")), objects(subject, anyOne(id("purpose"), version)), objects(subject, maybe("kind", `"code"`, `"link"`, `"rotating"`, `""`),
			anyOne(maybe("label", `""`, jsonString(256), jsonString(257)), numbers("maxLifetimeSeconds", 1, 315_360_000), maybe("passwordVersion", "0", "1"),
				numbers("ttlSeconds", 1, 604_800), numbers("ttlSeconds", 1, 86_400), numbers("ttlSeconds", 1, 31_536_000), numbers("graceSeconds", 0, 3600),
				numbers("digits", 6, 10), numbers("maxAttempts", 1, 10), numbers("maxRefreshes", 1, 10), context))},
		"POST /v1/tokens/send": {
			objects(maybe("to", `""`, "null", `"ann@example.com\n"`)),
			objects(to, anyOne(id("subject"), id("purpose"), id("clientKey"), maybe("message", `""`, "null", `"default"`), maybe("sender", `""`, "null", `"A"`), version)),
			objects(to, maybe("kind", `"code"`, `"link"`, `"rotating"`), anyOne(maybe("label", jsonString(256), jsonString(257)), oneOf("maxLifetimeSeconds", "1"), oneOf("passwordVersion", "0", "1"),
				numbers("ttlSeconds", 1, 604_800), numbers("ttlSeconds", 1, 86_400), numbers("graceSeconds", 0, 3600),
				numbers("digits", 6, 10), numbers("maxAttempts", 1, 10), numbers("maxRefreshes", 1, 10), context)),
		},
		"POST /v1/tokens/verify": {objects(id("subject"), value), objects(subject, oneOf("value", `"1"`), anyOne(id("purpose"), context))},
		"POST /v1/tokens/revoke": {
			objects(subject, id("purpose"), maybe("all", "true", "false")),
			objects(subject, oneOf("all", "true", "false"), maybe("purpose", `"a"`), oneOf("except", "null", "[]", `[""]`, `[`+strings.Repeat(`"a",`, 9)+`"a"]`, `[`+strings.Repeat(`"a",`, 10)+`"a"]`)),
		},
		"POST /v1/tokens/list":            {objects(subject, maybe("cursor", "null", `""`, jsonString(64), `"`+strings.Repeat("a", 63)+`"`, `"`+strings.Repeat("a", 64)+`"`))},
		"POST /v1/accounts/enable":        {objects(id("userId")), objects(user, id("operator"))},
		"POST /v1/passwords/recover":      {objects(user, short, id("purpose"), value), objects(user, short, oneOf("purpose", `"a"`), oneOf("value", `"1"`), anyOne(id("to"), context, version))},
		"POST /v1/unlock":                 {objects(subject, id("purpose"), maybe("kind", `"token"`, `"password"`, `"authenticator"`))},
		"POST /v1/authenticators/enroll":  {objects(subject, appType, appOptions)},
		"POST /v1/authenticators/confirm": {objects(subject, id("id"), value)},
		"POST /v1/authenticators/verify":  {objects(id("subject"), value)},
		"POST /v1/authenticators/resync":  {objects(subject, id("id"), maybe("values", "null", `["1"]`, `["1", ""]`, `["1", "2"]`))},
		"POST /v1/authenticators/list":    {objects(id("subject"))},
		"POST /v1/authenticators/remove":  {objects(subject, id("id"))},
		"POST /v1/authenticators/import": {
			objects(subject, secret, appOptions), objects(subject, oneOf("secret", append(secretLengths, `"0123456789ABCDEF"`)...)),
			objects(subject, append(secret, ""), uris, appType, maybe("period", "30"), maybe("counter", "0", "9007199254740992")),
		},
		"POST /v1/passwords/reset": {
			objects(id("userId"), maybe("newPassword", `""`, `"short"`, jsonString(257))),
			objects(user, short, anyOne(id("operator"), version, oneOf("targets", "null", "[]"))),
		},
		"POST /v1/passwords/change":       {objects(user, short, maybe("oldPassword", `""`, jsonString(256), jsonString(257)))},
		"POST /v1/passwords/verify":       {objects(user, maybe("password", `""`, jsonString(256), jsonString(257)))},
		"POST /v1/passwords/status":       {objects(id("userId"))},
		"POST /v1/passwords/targets":      {objects(id("userId")), objects(oneOf("userId", `"nobody"`), anyOne(oneOf("add", "null"), oneOf("add", names...), oneOf("remove", names...)))},
		"POST /v1/passwords/import":       {objects(oneOf("userId", `"bob"`), maybe("hash", hashes...), maybe("targets", "[]"))},
		"POST /v1/passwords/import-batch": {objects(maybe("users", "null", "[]", `["a"]`, batchOf(1), batchOf(wire.MaxImportBatch), batchOf(wire.MaxImportBatch+1)))},
		"POST /v1/keys":                   {objects(maybe("name", `""`, `"a-1"`, `"A"`, `"-a"`), maybe("scopes", "null", "[]", `["reset", "reset"]`, `["root"]`))},
		"POST /v1/tasks/{taskId}/retry":   {objects(maybe("force", "true", "false"), maybe("targets", "null", "[]", `["a"]`))},
		"PUT /v1/sources/{name}": {
			objects(maybe("users", "null", "[]", `[""]`, `["*"]`, `[`+strings.Repeat(`"a",`, 64)+`"a"]`)),
			objects(oneOf("users", `["*"]`), anyOne(oneOf("secret", signingSecrets()...), numbers("graceSeconds", 0, 2_592_000), oneOf("peer", "true", "1"))),
		},
		"PUT /v1/terminals/{name}": {
			objects(maybe("users", "null", "[]", `"a"`, `[""]`, `["a", "a"]`, `[`+strings.Repeat(`"a",`, 99)+`"a"]`, `[`+strings.Repeat(`"a",`, 100)+`"a"]`)),
			objects(oneOf("users", "[]"), anyOne(numbers("maxOfflineSeconds", 1, 31_536_000), oneOf("allowChanges", "true", "1"), oneOf("rejoin", "true"), oneOf("later", "1"))),
		},
		"POST /v1/deltas/{source}": {
			delta(stamped, maybe("oldHash", hashes...), maybe("newHash", hashes...)), delta(hashed, maybe("timestamp", "0", "1")),
			delta(hashed, stamped, anyOne(oneOf("version", "-1", "9007199254740993"), oneOf("deltaId", jsonString(128), jsonString(129)), oneOf("ancestors", `[""]`, `["a"]`), oneOf("later", "1"))),
			// These are read only because the source is a peer.
			delta(hashed, stamped, anyOne(oneOf("disabled", "false", `"true"`), oneOf("disables", names...),
				oneOf("verifiers", "{}", "[]", `{"of-a-later-release": "a"}`, `{"ldap-ssha": 1}`, `{"redis-sha256": "`+strings.Repeat("0", 64)+`"}`))),
		},
	} {
		method, path, _ := strings.Cut(route, " ")
		path = strings.NewReplacer("{name}", "other", "{source}", "hq", "{taskId}", strings.Repeat("a", 26)).Replace(path)
		doc.agrees(t, route, slices.Concat(lists...), func(body string) (bool, string) {
			caller, header := node.Client, http.Header{}
			if err := signing.Sign(header, source.Secret, harness.Name("message"), time.Now(), []byte(body)); err != nil {
				t.Fatal(err)
			}
			for name := range header {
				caller = caller.With(name, header.Get(name))
			}
			reply := caller.Do(method, path, body)
			if reply.Err != nil || reply.Status == http.StatusUnauthorized || reply.Status >= 500 {
				t.Fatal(reply)
			}
			return reply.Status != http.StatusBadRequest, reply.String()
		})
	}
}

// The settings are only checked, so no node ever holds one of these URLs.
func TestTheSchemaAllowsExactlyTheTargetsThatAreValid(t *testing.T) {
	t.Parallel()
	var (
		types    choices
		secret   = oneOf("secret", `"`+signing.NewSecret()+`"`)
		accounts = oneOf("accounts", `["*"]`)
		ldap     = choices{"", `"bindDn": "cn=a", "dnTemplate": "uid={userId},dc=a"`}
		urls     choices
		formats  choices
	)
	for _, form := range []string{
		"http://%s/a?b", "HTTPS://%s:8443", "ldap://%s", "ldaps://%s/", "ldaps://%s/dc=a", "postgres://u@%s/db", "postgresql://u@%s?sslmode=disable", "postgres://%s",
		"mysql://u@%s?tls=false", "mariadb://u@%s?tls=true", "mysql://u@%s?x=y", "redis://%s/0", "rediss://u@%s", "rediss://u:password@%s", "https://%s/#a",
	} {
		urls = append(urls, oneOf("url", `"`+fmt.Sprintf(form, "127.0.0.1")+`"`, `"`+fmt.Sprintf(form, "host.invalid")+`"`)...)
	}
	for _, targetType := range target.Types() {
		types = append(types, oneOf("type", `"`+string(targetType.Name)+`"`)...)
		for _, scheme := range targetType.URL.Schemes {
			urls = append(urls, oneOf("url", `"`+scheme.Name+`://host.invalid"`, `"`+scheme.Name+`://u@host.invalid"`)...)
		}
		for _, format := range targetType.Formats {
			formats = append(formats, oneOf("hashFormat", `"`+string(format)+`"`)...)
		}
	}
	valid := choices{
		`"type": "webhook", "url": "https://[::1]"`, `"type": "ldap", "url": "ldap://localhost", ` + ldap[1], `"type": "postgres", "url": "postgres://u@localhost"`,
		`"type": "mysql", "url": "mysql://u@localhost"`, `"type": "mysql", "url": "mariadb://u@localhost"`, `"type": "redis", "url": "redis://localhost"`,
	}
	bodies := slices.Concat(
		objects(types, urls, ldap, secret, accounts, choices{"", `"allowInsecure": true`, `"startTls": true`}),
		objects(valid, secret, maybe("accounts", "null", "[]", `[""]`, `["*"]`)),
		objects(valid, accounts, oneOf("secret", append(signingSecrets()[:26], `"\u0000"`, jsonString(1024), jsonString(1025))...)),
		objects(valid, secret, accounts, anyOne(formats, oneOf("hashFormat", `""`, `"md5"`), oneOf("timeoutSeconds", "0", "1", "20", "21"),
			oneOf("persist", `"none"`, `"disk"`), oneOf("accountHost", `""`, `"10.%"`, `"'a'"`), oneOf("caCertificate", `""`, `"a.pem"`))),
		objects(types, oneOf("url", `"ldap://localhost"`), secret, accounts, maybe("bindDn", `""`, `"a"`, `"cn=a"`), maybe("dnTemplate", `""`, `"uid={userId}"`, `"uid={userId},dc=a"`)),
		objects(valid, secret, accounts, anyOne(oneOf("everyone", "true", "1"), oneOf("autoRetries", "-1", "0", "10", "11"), oneOf("scanSeconds", "-1", "0", "1", "31536000", "31536001"))),
		objects(valid, secret, accounts, maybe("peer", "true", "false"), maybe("verifiers", "null", "[]", `["ldap-ssha", "scram-sha-256"]`, `["native"]`, `["md5"]`, `[""]`),
			maybe("hashFormat", `"native"`, `"bcrypt"`)),
		objects(oneOf("type", `"ldap"`), oneOf("url", `"ldap://localhost"`), secret, accounts, oneOf("bindDn", `"cn=a"`), maybe("dnTemplate", `""`, `"uid={userId},dc=a"`),
			maybe("searchBase", `""`, `"a"`, `"dc=a"`, `"uid={userId},dc=a"`),
			maybe("searchFilter", `""`, `"(cn={userId})"`, `"(&(a=b)(|(cn={userId})(mail={userId}@a)))"`, `"cn={userId}"`, `"(cn=a)"`, `"(cn={userId}*)"`)),
		objects(valid, secret, accounts, choices{`"searchBase": "dc=a"`, `"searchFilter": "(cn={userId})"`}),
	)
	documentOf(t, harness.Shared(t, harness.SQLite).Client).agrees(t, "PUT /v1/targets/{name}", bodies, func(body string) (bool, string) {
		var request wire.TargetRequest
		err := api.Decode([]byte(body), &request)
		if err == nil {
			_, err = target.Normalize(request)
		}
		return err == nil, fmt.Sprint(err)
	})
}

// The registry is on a store in memory, and has no client that could connect to one of these URLs.
func TestTheSchemaAllowsExactlyTheSendersThatAreValid(t *testing.T) {
	t.Parallel()
	const sid, sms = `"accountSid": "AC0123456789abcdef0123456789abcdef"`, `"countries": ["US"]`
	secret := oneOf("secret", `"`+signing.NewSecret()+`"`)
	// Each of these is valid with the members that follow it.
	senders := []struct{ always, from, url, secret string }{
		{`"type": "smtp"`, `"from": "a@example.com"`, `"url": "smtp://u@host.invalid"`, secret[0]},
		{`"type": "smtp"`, `"from": "a@example.com"`, `"url": "smtp://localhost"`, ""},
		{`"type": "ses"`, `"from": "a@example.com"`, "", ""},
		{`"type": "sns", ` + sms, "", "", ""},
		{`"type": "twilio", ` + sid + `, ` + sms, `"from": "Shop"`, "", secret[0]},
		{`"type": "webhook", "channel": "email"`, "", `"url": "http://localhost"`, secret[0]},
		{`"type": "webhook", "channel": "sms", ` + sms, "", `"url": "https://host.invalid"`, secret[0]},
	}
	messages := func(count int) string {
		members := make([]string, count)
		for i := range members {
			members[i] = fmt.Sprintf(`"m%d": {"text": "{value}"}`, i)
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	var types choices
	for _, senderType := range send.Types() {
		types = append(types, oneOf("type", `"`+string(senderType.Name)+`"`)...)
	}
	bodies := objects(types, maybe("channel", `"email"`, `"sms"`), maybe("from", `"a@example.com"`, `"Shop"`), maybe("url", `"https://host.invalid"`, `"smtps://u@host.invalid"`),
		choices{"", sid}, choices{"", sms}, secret)
	for _, s := range senders {
		always, from, url, ownSecret := choices{s.always}, choices{s.from}, choices{s.url}, choices{s.secret}
		bodies = slices.Concat(bodies,
			objects(always, url, ownSecret, maybe("from", `"Shop <a@example.com>"`, `"+14155552671"`, `"+1 415"`, `"12345"`, `"Twelve chars"`, `"MG0123456789abcdef0123456789abcdef"`)),
			objects(always, from, url, oneOf("secret", append(signingSecrets()[:26], `"a"`, `"\u0000"`, jsonString(1024), jsonString(1025))...)),
			objects(always, from, ownSecret, maybe("allowInsecure", "true"), maybe("url", `""`, `"http://host.invalid"`, `"HTTP://127.0.0.1/a"`, `"https://host.invalid/a?b"`,
				`"https://u@host.invalid"`, `"smtps://u:password@host.invalid"`, `"smtp://host.invalid/a"`, `"ldap://host.invalid"`)),
			objects(always, from, url, ownSecret, anyOne(maybe("region", `"us"`, `"USA"`), oneOf("dailyLimit", "-1", "0", "null"), oneOf("timeoutSeconds", "0", "20", "21"),
				oneOf("caCertificate", `""`, `"a.pem"`), oneOf("limits", "{}", `{"addressPerDay": 0}`, `{"clientPerHour": 10000}`, `{"addressPer10Minutes": 10001}`),
				oneOf("messages", messages(32), messages(33), `{"a": {}}`, `{"a": {"text": "a"}}`, `{"a": {"text": "{value}", "title": "a"}}`,
					`{"a": {"text": "{value}", "html": "{value}"}}`, `{"a": {"text": "{value}", "html": "a"}}`))))
	}
	bodies = slices.Concat(bodies, objects(oneOf("type", `"sns"`), oneOf("countries", "null", "[]", `[""]`, `["us", "GB"]`, `["USA"]`)),
		objects(choices{`"type": "twilio", "from": "Shop", ` + sms}, secret, oneOf("accountSid", `""`, `"AC0"`)))

	registry := send.Registry{DB: fixture.NewDB(t, &memstore.Store{})}
	documentOf(t, harness.Shared(t, harness.SQLite).Client).agrees(t, route.PutSender.Pattern, bodies, func(body string) (bool, string) {
		var request wire.SenderRequest
		err := api.Decode([]byte(body), &request)
		if err == nil {
			_, err = registry.Put(t.Context(), "sender", request)
		}
		if err == nil {
			err = registry.Delete(t.Context(), "sender")
		}
		return err == nil, fmt.Sprint(err)
	})
}

// A nil link checks a join and then refuses it, so nothing connects to one of these URLs.
func TestTheSchemaAllowsExactlyTheJoinsThatAreValid(t *testing.T) {
	t.Parallel()
	code, secure := oneOf("joinCode", `"`+field.NewJoinCode("till")+`"`), oneOf("url", `"https://host.invalid"`)
	urls := maybe("url", `""`, `"host.invalid"`, `"HTTPS://host.invalid:8443/prod/"`, `"http://host.invalid"`, `"http://localhost:8081"`, `"HTTP://[::1]"`,
		`"ldaps://host.invalid"`, `"https://u@host.invalid"`, `"https://host.invalid?a"`, `"https://host.invalid/#a"`)
	bodies := slices.Concat(
		objects(urls, code, maybe("allowInsecure", "true", "false")),
		objects(secure, maybe("joinCode", `""`, "null", `"join_till_A"`)),
		objects(secure, code, anyOne(oneOf("pollSeconds", "null", "0", "1", "86400", "86401"), oneOf("caCertificate", `""`, `"a.pem"`))),
		objects(oneOf("url", `"http://localhost"`), code, oneOf("caCertificate", `"-----BEGIN CERTIFICATE-----"`)),
	)
	documentOf(t, harness.Shared(t, harness.SQLite).Client).agrees(t, route.PutUpstream.Pattern, bodies, func(body string) (bool, string) {
		var request wire.UpstreamRequest
		err := api.Decode([]byte(body), &request)
		if err == nil {
			_, err = (*upstream.Link)(nil).Join(t.Context(), request)
		}
		return problem.CodeOf(err) == problem.InvalidState, fmt.Sprint(err)
	})
}

// Schemathesis can't sign, and is kept from joining, so it sees none of these messages.
func TestTheSchemaAllowsWhatATerminalAndItsServerSay(t *testing.T) {
	t.Parallel()
	server, user := harness.Shared(t, harness.SQLite).Nodes[0], harness.Name("user")
	doc, terminal := documentOf(t, server.Client), harness.Start(t)
	story := loseAChange(t, server, terminal, user, "set on the terminal", "set on the server")

	var said string
	for _, call := range story.calls {
		pattern := route.JoinTerminal.Pattern
		if strings.HasSuffix(call.path, "/poll") {
			pattern = route.PollTerminal.Pattern
		}
		require.NoError(t, doc.validate(t, pattern, "requestBody", call.request), "%s", call.request)
		require.NoError(t, doc.validate(t, pattern, "responses/200", call.answer), "%s", call.answer)
		said += string(call.request) + string(call.answer)
	}
	for _, part := range []string{`"nonce"`, `"changes"`, `"lost"`, `"hash"`} {
		require.Contains(t, said, part)
	}
	for pattern, reply := range map[string]harness.Reply{
		route.GetUpstream.Pattern: terminal.Get("/v1/upstream"), route.GetTerminal.Pattern: server.Get("/v1/terminals/" + story.name),
	} {
		require.NoError(t, doc.validate(t, pattern, "responses/200", reply.Body), reply)
		require.Contains(t, string(reply.Body), `"conflict"`)
	}

	described := harness.OK[struct {
		Paths map[string]map[string]struct {
			Responses map[string]struct {
				Headers map[string]any `json:"headers"`
			} `json:"responses"`
		} `json:"paths"`
	}](t, server.Get("/openapi.json"))
	for _, r := range []route.Spec{route.JoinTerminal.Spec, route.PollTerminal.Spec} {
		require.ElementsMatch(t, story.calls[0].signedBy, slices.Collect(maps.Keys(described.Paths[r.Path()]["post"].Responses["200"].Headers)))
	}
}

func TestTheSchemaAllowsAUserWithoutATask(t *testing.T) {
	t.Parallel()
	d, user := harness.Shared(t, harness.SQLite), harness.Name("user")
	d.Post("/v1/passwords/import", wire.ImportPasswordRequest{UserID: user, Hash: "sha256:" + strings.Repeat("0", 64)}).Want(t, harness.Success)
	status := d.Post("/v1/passwords/status", wire.UserRequest{UserID: user}).Want(t, harness.Success)
	if err := documentOf(t, d.Client).validate(t, "POST /v1/passwords/status", "responses/200", status.Body); err != nil {
		t.Errorf("%s: %v", status, err)
	}
}

// Schemathesis has no targets, so it sees none of these answers.
func TestTheSchemaAllowsATargetsStatesAndScans(t *testing.T) {
	t.Parallel()
	node, receiver := harness.Start(t), harness.NewReceiver(t)
	receiver.Always(http.StatusBadRequest)
	name, doc := node.AddTarget(t, receiver.Target()), documentOf(t, node.Client)
	wantTask(t, node.Client, resetPassword(t, node.Client, "ann", firstPassword, name), "rejected")
	validate := func(route string, reply harness.Reply, shown string) {
		t.Helper()
		if err := doc.validate(t, route, fmt.Sprint("responses/", reply.Status), reply.Body); err != nil || !bytes.Contains(reply.Body, []byte(shown)) {
			t.Errorf("want %s in %s: %v", shown, reply, err)
		}
	}
	validate("POST /v1/targets/{name}/scan", node.Post("/v1/targets/"+name+"/scan", nil), `"scan"`)
	harness.Eventually(t, "the target is scanned and counted", func() bool {
		got := harness.OK[wire.Target](t, node.Get("/v1/targets/"+name))
		return got.LastScan != nil && got.Users != nil
	})
	validate("GET /v1/targets", node.Get("/v1/targets"), `"lastScan"`)
	validate("GET /v1/accounts", node.Get("/v1/accounts?outOfSync=true"), `"failed"`)
	validate("POST /v1/accounts/status", node.Post("/v1/accounts/status", wire.UserRequest{UserID: "ann"}), `"failed"`)
	validate("POST /v1/passwords/targets", node.Post("/v1/passwords/targets", wire.EditTargetsRequest{UserID: "ann", Remove: []string{name}}), `"targets":[]`)
}

// Schemathesis has no senders either.
func TestTheSchemaAllowsTheAnswersAboutASend(t *testing.T) {
	t.Parallel()
	d, receiver := harness.Shared(t, harness.SQLite), harness.NewMailbox(t)
	sender := receiver.Sender(wire.ChannelSMS)
	sender.Messages = map[string]wire.MessageTemplate{"login": {Text: "{value}"}}
	name, doc, subject := d.AddSender(t, sender), documentOf(t, d.Client), harness.Name("user")
	validate := func(route string, reply harness.Reply) {
		t.Helper()
		require.NoError(t, doc.validate(t, route, "responses/200", reply.Want(t, harness.Success).Body), reply)
	}
	validate("POST /v1/tokens/send", d.Post("/v1/tokens/send", wire.SendRequest{To: "+14155552671", Subject: &subject, Sender: &name}))
	validate("POST /v1/tokens/verify", d.Post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: subject, Value: receiver.Messages()[0].Outgoing(t).Value}))
	validate("GET /v1/senders", d.Get("/v1/senders"))
	validate("POST /v1/senders/{name}/check", d.Post("/v1/senders/"+name+"/check", nil))
}

// dials reports whether a route makes the server connect somewhere, or stores an
// address to connect to. Without these, a new node has nowhere to deliver or send to.
func dials(r route.Spec) bool {
	_, takesURL := r.Request.FieldByName("URL")
	return takesURL || strings.HasSuffix(r.Pattern, "/check") || strings.HasSuffix(r.Pattern, "/audit")
}

func TestSchemathesisFindsThatTheServerKeepsToItsDocument(t *testing.T) {
	testenv.Require(t, "Schemathesis")
	t.Parallel()
	node := harness.Start(t, "--log-level=debug") // So that every call is logged.
	key := harness.OK[wire.APIKey](t, node.Post("/v1/keys", wire.CreateKeyRequest{Name: "schemathesis", Scopes: []wire.Scope{wire.ScopeAdmin}}))
	args := []string{
		"run", node.URL + "/openapi.json", "--header", "Authorization: Bearer " + key.Key,
		"--seed=1", "--max-examples=10", "--phases=coverage,fuzzing", "--generation-database=none", "--no-shrink", "--no-color",
		"--suppress-health-check=all", "--max-redirects=0",
		"--checks=not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance," +
			"response_schema_conformance,unsupported_method,allowed_request_is_accepted",
	}
	require.True(t, dials(route.PutUpstream.Spec), "a join connects to the address that it is given")
	require.True(t, dials(route.PutSender.Spec) && dials(route.CheckSender.Spec), "a sender connects to its provider, even without a url")
	for _, r := range route.All() {
		if dials(r) {
			args = append(args, "--exclude-name", r.Pattern)
		}
	}
	testenv.DependOnSources(t, "infra/test/e2e/testdata")
	hooks := filepath.Join(testenv.Root(t), "infra", "test", "e2e", "testdata", "schemathesis_hooks.py")
	testenv.Run(t, testenv.Command{
		Path: testenv.Program(t, "schemathesis"), Args: args,
		Env: []string{"SCHEMATHESIS_HOOKS=" + hooks, "PYTHONDONTWRITEBYTECODE=1"},
	})

	// Its key still works, so what it saw was not just 401s.
	if list := harness.OK[wire.TargetList](t, node.As(key.Key).Get("/v1/targets")); len(list.Targets) > 0 {
		t.Errorf("the run made targets: %+v", list)
	}
	require.Empty(t, harness.OK[wire.SenderList](t, node.As(key.Key).Get("/v1/senders")).Senders)
	log := node.Log()
	for _, r := range route.All() {
		if calls := strings.Count(log, `"route":"`+r.Pattern+`"`); (calls == 0) != dials(r) {
			t.Errorf("%s was called %d times", r.Pattern, calls)
		}
	}
}
