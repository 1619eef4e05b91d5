package embedded

import (
	"fmt"
	"os"
	"runtime"
)

const mavenCentral = "https://repo1.maven.org/maven2"

var downloadVersions = map[int]string{14: "14.18.0", 15: "15.13.0", 16: "16.9.0", 17: "17.5.0", 18: "18.3.0"}

// downloadHashes has the SHA-256 of each jar io.zonky.test.postgres:embedded-postgres-binaries-PLATFORM:VERSION.
var downloadHashes = map[string]string{
	"darwin-amd64-14.18.0":       "0e4764346ad227223e7ea0d679e508067e5809cf640a5146c1d3d701db90941c",
	"darwin-amd64-15.13.0":       "1befcdf1f4ef59aaac5efbff997de798984f7a03ab1fb6b32771fbfb21178dc5",
	"darwin-amd64-16.9.0":        "0be7111599308e8a670ae72e9512a4b902dabe3e2e0cda0539a0447a5bdacb26",
	"darwin-amd64-17.5.0":        "fb70f783928e77c3d6ef5ca8ed644f1ac502f740fcfc032a375c8347820f2bdd",
	"darwin-amd64-18.3.0":        "cb68c57232945f5e74db946e6077d70cec56bfed35959b21acc750cc80ca0977",
	"darwin-arm64v8-16.9.0":      "53b2672c602e16e4c94fb56b9aa68cc26a0bbb0df851f256f41a2cdbeccc9cb6",
	"darwin-arm64v8-17.5.0":      "e9d3398e10c2ec926395498b03e75ad1a24eeaed82895e756a7e173b202cf6de",
	"darwin-arm64v8-18.3.0":      "a18ec9ec6a905e04f5a08a8f7870bddadd635feb54dee332a3daf80fada3cb1a",
	"linux-amd64-alpine-14.18.0": "c714033647d894b90f146aa24aad13d54a4851f76cdc3903e33807024614d449",
	"linux-amd64-alpine-15.13.0": "73c825eba923c8faa8059a5f9af7d20c9800b7feba901110fdc3487400905a80",
	"linux-amd64-alpine-16.9.0":  "2a82d0d9266d46976be463ecf76b89f72e614d867e26b7fe8cf038fe7e05f075",
	"linux-amd64-alpine-17.5.0":  "7122386c7f7a089568f05720ada63448093d4065abbc0a89e6dc660851a53e3c",
	"linux-amd64-alpine-18.3.0":  "510fd314da39f1eeccef774a92428474168fedf55403342548e2adeaed66b483",
	"linux-amd64-14.18.0":        "d08a4c4703faf3f78ed74af72f1794d32ad3798f7dedf46abd383f809a99262b",
	"linux-amd64-15.13.0":        "cc0177d8a22b85ed266f6204c0642fd5c24ab583d1ef221d4b60bce29d4fa4ef",
	"linux-amd64-16.9.0":         "d983cee24678490199e1684d6a93f49f84673696cb6f0db64e880a4cf233017b",
	"linux-amd64-17.5.0":         "646f3269075d1a23904127374e3cdbcef96beb32979fedee25d835877400fcbe",
	"linux-amd64-18.3.0":         "1974c3a59c3ae010e9818e81637e425aad94eaac26e4ef533b42e081fe7ca345",
	"linux-arm64v8-16.9.0":       "9d113402f70f4d134250916319ad83e87cba3796bd73a606c28dbabd326b4fa3",
	"linux-arm64v8-17.5.0":       "e02f27ff50ff2d90b6541d54f3f108505aacd84ea53c2890e976a684bfea2752",
	"linux-arm64v8-18.3.0":       "1fb555a6602c13a113ab1f0cc9224d599948e85e51ac5f001393605505eaf78e",
	"windows-amd64-14.18.0":      "5a68575adc899e0613197ae5ee9d3743f374b5e580dc994573013e5dee2db85c",
	"windows-amd64-15.13.0":      "edac9787afc0dddae1b475c7ef8dc9b20e3b98e60dc41e957240ede980cc5a2c",
	"windows-amd64-16.9.0":       "f6c6499661eb7064d2be60833e0e53621e42a880309ae5b82aa0f93eaed02df2",
	"windows-amd64-17.5.0":       "06ced3b3267c569ffb3f85544aac0075926dd81bf78bd5247abb1aa9fe994d6b",
	"windows-amd64-18.3.0":       "e1e2bb484f775c0b70fbde39c69451a7a4925629a85d622f557fe6f60de37ba1",
}

// release is one build of PostgreSQL that can be downloaded.
type release struct{ version, url, sha256 string }

func findRelease(major int, platform string) (release, error) {
	version := downloadVersions[major]
	hash, pinned := downloadHashes[platform+"-"+version]
	if !pinned {
		return release{}, fmt.Errorf("no download of version %d is known for %s", major, platform)
	}
	url := fmt.Sprintf("%s/io/zonky/test/postgres/%[2]s/%[3]s/%[2]s-%[3]s.jar", mavenCentral, "embedded-postgres-binaries-"+platform, version)
	return release{version, url, hash}, nil
}

// thisPlatform names this machine as the builds do.
func thisPlatform() string {
	platform := runtime.GOOS + "-" + runtime.GOARCH
	if runtime.GOARCH == "arm64" {
		platform += "v8"
	}
	if _, err := os.Stat("/etc/alpine-release"); err == nil {
		platform += "-alpine"
	}
	return platform
}
