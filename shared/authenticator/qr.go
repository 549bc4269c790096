package authenticator

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"

	"github.com/pquerna/otp"

	"github.com/lockstep/lockstep/shared/contract/problem"
)

const (
	// qrPixels leaves the densest code two pixels for each module.
	qrPixels = 360
	// qrMargin is the white border that a scanner needs, above all on a dark
	// page: four modules of the coarsest code that a URI can give.
	qrMargin = 40
)

// qrPNG returns uri as a QR code in a PNG, in base64.
func qrPNG(uri string) (string, error) {
	key, err := otp.NewKeyFromURL(uri)
	if err != nil {
		return "", problem.Invalid("issuer", "and account do not make a valid URI")
	}
	code, err := key.Image(qrPixels, qrPixels)
	if err != nil {
		return "", problem.Invalid("issuer", "and account are together too long for a QR code")
	}
	page := image.NewPaletted(code.Bounds().Inset(-qrMargin), color.Palette{color.White, color.Black})
	draw.Draw(page, code.Bounds(), code, code.Bounds().Min, draw.Src)
	var file bytes.Buffer
	if err := png.Encode(&file, page); err != nil {
		return "", fmt.Errorf("encode the QR code: %w", err)
	}
	return base64.StdEncoding.EncodeToString(file.Bytes()), nil
}
