# shellcheck shell=bash
# The node as a virtual machine.

is_vm() { [[ -e $RIG_DIR/podmend-rig && $(<"$RIG_DIR/podmend-rig") == vm ]]; }
