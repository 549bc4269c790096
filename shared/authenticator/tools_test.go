package authenticator

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func (f world) output(program string, arguments ...string) string {
	f.Helper()
	output, err := exec.CommandContext(f.Context(), testenv.Program(f, program), arguments...).Output()
	if err != nil {
		f.Fatalf("%s %q: %v", program, arguments, err)
	}
	return strings.TrimSuffix(string(output), "\n")
}

func TestCodesFromOathtool(t *testing.T) {
	testenv.Require(t, "oathtool")
	for _, algorithm := range []string{"SHA1", "SHA256", "SHA512"} {
		for digits, seconds := range map[int]int{6: 15, 7: 30, 8: 120} {
			f := setUp(t)
			e := f.enroll(wire.EnrollRequest{Algorithm: &algorithm, Digits: &digits, Period: &seconds}, accepted)
			code := func() string {
				return f.output("oathtool", "--totp="+algorithm, fmt.Sprint("--digits=", digits),
					fmt.Sprint("--time-step-size=", seconds), fmt.Sprint("--now=@", f.Now.Unix()), "--base32", e.Secret)
			}
			f.confirm(e.ID, code(), accepted)
			f.Wait(10_000 * day)
			f.verify(code(), accepted)
		}
	}

	f := setUp(t)
	e := f.enroll(wire.EnrollRequest{Type: new(wire.TypeHOTP)}, accepted)
	codes := strings.Fields(f.output("oathtool", "--hotp", "--window=501", "--base32", e.Secret))
	f.confirm(e.ID, codes[0], accepted)
	f.verify(codes[1], accepted)
	f.resync(e.ID, codes[500], codes[501], accepted)
}

func TestZbarimgReadsTheQRCode(t *testing.T) {
	testenv.Require(t, "zbarimg")
	f := setUp(t)
	for _, request := range []wire.EnrollRequest{
		{Issuer: new("A"), Account: new("b"), Type: new(wire.TypeHOTP)},
		{Issuer: new("A&B: Co"), Account: new("john doe")},
		{Issuer: new("株式会社"), Account: new("zoë+x@example.com")},
		{Issuer: new(strings.Repeat("é", 120)), Account: new(strings.Repeat("é", 128))}, // The densest code there is.
	} {
		e := f.enroll(request, accepted)
		png, err := base64.StdEncoding.DecodeString(e.QRPNG)
		f.Expect(err, accepted)
		file := filepath.Join(t.TempDir(), "qr.png")
		f.Expect(os.WriteFile(file, png, 0o600), accepted)
		fixture.Same(f, "the QR code's text", f.output("zbarimg", "--quiet", "--raw", "--nodbus", "-Sdisable", "-Sqrcode.enable", file), e.URI)
	}
}
