// Package tlsconf turns ZooKeeper's ssl.* and ssl.quorum.* settings into TLS
// configurations.
//
// Load reads the stores at once, so that a setting which cannot be honoured
// stops the start. Its errors name the key and never hold a secret. Afterwards
// each handshake looks whether the files have changed, and takes them up if
// they load.
package tlsconf

// Settings holds one family of keys as the user wrote them. An empty string or
// list means ZooKeeper's default. Load checks the values.
type Settings struct {
	// Prefix is "ssl." or "ssl.quorum.", for naming keys in errors.
	Prefix string

	KeyStore   Store // keyStore.*: our key and its chain
	TrustStore Store // trustStore.*: unset means the system's roots

	ClientAuth       string   // none, want or need (the default), in any case
	Protocol         string   // the newest version to speak, such as TLSv1.2
	EnabledProtocols []string // wins over Protocol
	CipherSuites     []string // IANA names, as Java has them

	// SkipHostnameVerification is hostnameVerification=false. It turns off the
	// check of names in both directions.
	SkipHostnameVerification bool
	// ClientHostnameVerification makes a server check that a caller's
	// certificate names the caller. ZooKeeper's default is true for peers only.
	ClientHostnameVerification bool
	// AllowReverseDNSLookup lets that check use the names of the caller's
	// address. ZooKeeper's default is true for peers only.
	AllowReverseDNSLookup bool

	CRL, OCSP bool // revocation checks, which Load refuses
}

// Store names a key store or a trust store.
type Store struct {
	Location     string
	Type         string // JKS, PKCS12 or PEM in any case; by extension if empty
	Password     string
	PasswordPath string // a file that holds the password; it wins over Password
}
