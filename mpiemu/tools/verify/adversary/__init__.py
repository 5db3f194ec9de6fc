"""`verify` against time: crashes, restarts, and messages that are lost, late or out of order."""
