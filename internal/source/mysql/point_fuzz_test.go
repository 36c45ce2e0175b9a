package mysql

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/source/sourcetest"
)

func FuzzPosition(f *testing.F) {
	const server = "3e11fa47-71ca-11e1-9e33-c80aa9429562"
	sourcetest.FuzzPosition(f, new(driver),
		"gtids="+server+":1-5:7:tag:1-9223372036854775806;server="+server+";at=binlog.000007:157",
		"domains=0-1-5,1-2-18446744073709551615;at=log.1:4", server+":9-1", "0-1-5", "binlog.000007:157", "gtids=", "at=:", "")
}
