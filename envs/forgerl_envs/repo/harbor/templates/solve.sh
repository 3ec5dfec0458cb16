#!/bin/sh
cd /testbed && git apply --whitespace=nowarn /solution/change.patch
