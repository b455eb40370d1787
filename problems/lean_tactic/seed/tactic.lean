first | rfl | omega
