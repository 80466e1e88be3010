"""The quality manager's side: the ledger of paper codes and its report."""
