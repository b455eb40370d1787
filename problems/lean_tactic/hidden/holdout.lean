theorem three_unknowns (x y z : Int) (h : x + y = 9) (g : y + z = 4) (k : x + z = 7) : z = 1 := by
  omega
theorem digits (n : Nat) (h : n < 100) (g : n / 10 + n % 10 = 17) : 89 ≤ n := by omega
theorem sum_of_range : (List.range 20).sum = 190 := by decide
theorem prime : ∀ d < 53, d ∣ 53 → d = 1 := by decide
theorem two_squares (a b c d : Int) :
    (a * a + b * b) * (c * c + d * d) = (a * c - b * d) ^ 2 + (a * d + b * c) ^ 2 := by grind
theorem peirce (p q : Prop) : ((p → q) → p) → p := by grind
theorem swapped (r : Nat → Nat → Prop) (h : ∃ x, ∀ y, r x y) (y : Nat) : ∃ x, r x y :=
  h.imp fun _ all => all y
theorem bound_option (o : Option Nat) : (o.map (· + 1)).isSome = o.isSome := by simp
theorem some_pair : ∃ a b : Nat, a * a + b * b = 13 := ⟨2, 3, rfl⟩
theorem some_multiple (n : Nat) : ∃ m, n < m ∧ m % 3 = 0 := ⟨3 * n + 3, by omega⟩
theorem square_mod_eight (n : Nat) : n * n % 8 ≠ 5 := by
  rw [Nat.mul_mod]; have := Nat.mod_lt n (show 8 > 0 by decide); generalize n % 8 = r at *
  revert r; decide
theorem fermat_five (x : Fin 5) : x.val ^ 5 % 5 = x.val := by revert x; decide
theorem two_powers (n : Nat) : 2 ^ n + n ≤ 3 ^ n := by
  induction n <;> grind
theorem powers_agree (n : Nat) : (9 ^ n + 7) % 8 = 0 := by induction n <;> omega
theorem geometric (f : Nat → Nat) (z : f 0 = 0) (s : ∀ n, f (n + 1) = f n + 2 ^ n) (n : Nat) :
    f n + 1 = 2 ^ n := by induction n <;> grind
theorem composed (f : Int → Int) (h : ∀ x, f x = 2 * x - 3) : f (f 5) = 11 := by simp [*]
theorem split_list (l : List Nat) (p : Nat → Bool) :
    (l.filter p).length + (l.filter (!p ·)).length = l.length := by induction l <;> grind
theorem divides_difference (a b c : Int) (h : a ∣ b) (g : a ∣ c) : a ∣ 2 * b - c := by
  obtain ⟨k, rfl⟩ := h; obtain ⟨m, rfl⟩ := g; exact ⟨2 * k - m, by grind⟩
theorem masked (x : BitVec 4) : x &&& ~~~x = 0 := by revert x; decide
theorem pushed (a : Array Nat) : ((a.push 1).push 2).size = a.size + 2 := by simp
theorem swapped_pair (p : Nat × Nat) (h : p.1 = p.2) : (p.2, p.1) = p := by grind
theorem distance (a b : Int) : (a + b).natAbs ≤ a.natAbs + b.natAbs := by omega
theorem fold_reverses (l a : List Nat) : l.foldl (fun r x => x :: r) a = l.reverse ++ a := by simp
theorem increasing (f : Nat → Nat) (h : ∀ n, f n < f (n + 1)) (n : Nat) : n ≤ f n := by
  induction n with | zero => omega | succ n ih => have := h n; omega
