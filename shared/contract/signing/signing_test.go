package signing_test

import (
	"encoding/base64"
	"net/http"
	"testing"
	"time"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/signing"
)

// The example that the Standard Webhooks libraries test themselves with.
const (
	secret    = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	messageID = "msg_p5jXN8AQM9LWM0D4loKWxJek"
	body      = `{"test": 2432232314}`
	signature = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
)

var sent = time.Unix(1614265330, 0)

func signed(t *testing.T) http.Header {
	t.Helper()
	header := http.Header{}
	if err := signing.Sign(header, secret, messageID, sent, []byte(body)); err != nil {
		t.Fatal(err)
	}
	return header
}

func TestSignMatchesTheStandardsExample(t *testing.T) {
	if got := signed(t).Get("webhook-signature"); got != signature {
		t.Errorf("got %s", got)
	}
}

func TestVerifyChecksTheSignatureAndThenTheAge(t *testing.T) {
	for name, c := range map[string]struct {
		header, value, extraBody string
		age                      time.Duration
		want                     problem.Code
	}{
		"as sent":            {},
		"one of two":         {header: "webhook-signature", value: "v1,AAAA " + signature},
		"five minutes old":   {age: 5 * time.Minute},
		"older":              {age: 301 * time.Second, want: problem.StaleTimestamp},
		"from the future":    {age: -301 * time.Second, want: problem.StaleTimestamp},
		"old and altered":    {age: time.Hour, extraBody: " ", want: problem.BadSignature},
		"another ID":         {header: "webhook-id", value: "other", want: problem.BadSignature},
		"a fresher time":     {header: "webhook-timestamp", value: "1614265331", want: problem.BadSignature},
		"a time in words":    {header: "webhook-timestamp", value: "noon", want: problem.BadSignature},
		"no signature":       {header: "webhook-signature", want: problem.BadSignature},
		"an empty signature": {header: "webhook-signature", value: "v1,", want: problem.BadSignature},
	} {
		header := signed(t)
		if c.header != "" {
			header.Set(c.header, c.value)
		}
		id, err := signing.Verify(header, []byte(body+c.extraBody), sent.Add(c.age), signing.NewSecret(), "", secret)
		if problem.CodeOf(err) != c.want || (id == messageID) != (err == nil) {
			t.Errorf("%s: got %q, %v, want %q", name, id, err, c.want)
		}
	}
}

func TestASecretHas24To64Bytes(t *testing.T) {
	ofSize := func(size int) string { return "whsec_" + base64.StdEncoding.EncodeToString(make([]byte, size)) }
	for text, valid := range map[string]bool{
		signing.NewSecret(): true, ofSize(24): true, ofSize(64): true,
		ofSize(23): false, ofSize(65): false, "": false, secret[6:]: false, secret + "!": false,
	} {
		if err := signing.CheckSecret(text); (err == nil) != valid {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
