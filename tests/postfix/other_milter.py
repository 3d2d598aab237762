"""A pymilter milter that notes the verdict header that it sees. Takes its port as argument."""

import sys

import Milter


class Witness(Milter.Base):
    seen = "none"

    def header(self, name, value):
        if name == "X-Spam-Verdict":
            self.seen = value.partition(";")[0]
        return Milter.CONTINUE

    def eom(self):
        self.addheader("X-Witness", self.seen)
        return Milter.ACCEPT


Milter.factory = Witness
Milter.set_flags(Milter.ADDHDRS)
Milter.runmilter("witness", f"inet:{sys.argv[1]}@127.0.0.1", 60)
