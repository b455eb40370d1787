theorem coins (x y : Nat) (h : 5 * x + 7 * y = 31) : y = 3 := by omega
theorem two_moduli (n : Nat) (h : n % 4 = 3) (g : n % 3 = 1) : n % 12 = 7 := by omega
theorem power_remainder : 3 ^ 31 % 7 = 3 := by decide
theorem common_multiple : Nat.lcm 84 90 = 1260 := by decide
theorem cubes (a b : Int) : (a - b) * (a * a + a * b + b * b) = a ^ 3 - b ^ 3 := by grind
theorem chained (p q r : Prop) (h : p → q) (g : q → r) (x : p) : r := g (h x)
theorem neither (p q : Prop) : ¬(p ∨ q) ↔ ¬q ∧ ¬p := by grind
theorem mapped_length (a b : List Nat) : ((a ++ b).map (· + 1)).length = a.length + b.length := by
  simp
theorem some_cube : ∃ n : Nat, n * n * n = 125 := ⟨5, rfl⟩
theorem some_half (n : Nat) (h : n % 2 = 0) : ∃ m, m + m = n := ⟨n / 2, by omega⟩
theorem square_mod_three (n : Nat) : n * n % 3 ≠ 2 := by
  rw [Nat.mul_mod]; have := Nat.mod_lt n (show 3 > 0 by decide); generalize n % 3 = r at *
  revert r; decide
theorem small_product (n : Nat) (h : n < 15) (g : n * (n + 1) = 132) : n = 11 := by revert n; decide
theorem power_outgrows (n : Nat) : 3 * n < 4 ^ n := by induction n <;> grind
theorem power_of_six (n : Nat) : 6 ^ n % 5 = 1 := by induction n <;> omega
theorem odd_sum (f : Nat → Nat) (z : f 0 = 0) (s : ∀ n, f (n + 1) = f n + 2 * n + 1) (n : Nat) :
    f n = n * n := by induction n <;> grind
theorem fourth_term (f : Nat → Nat) (z : f 0 = 1) (s : ∀ n, f (n + 1) = 2 * f n + n) : f 4 = 27 := by
  simp [*]
theorem shifted_sum (l : List Nat) : (l.map (· + 1)).sum = l.sum + l.length := by
  induction l <;> grind
theorem divides_square (a b : Nat) (h : a ∣ b) : a * a ∣ b * b + a * b := by
  obtain ⟨k, rfl⟩ := h; exact ⟨k * k + k, by grind⟩
theorem majority (a b c : Bool) : (a && b || b && c || a && c) = (if a then b || c else b && c) := by
  revert a b c; decide
theorem same_shift : (fun n : Int => n + 3 - 1) = fun n => 2 + n := by funext n; omega
theorem onto (f : Nat → Nat) (h : ∀ x, f (f x) = x) (y : Nat) : ∃ x, f x = y := ⟨f y, h y⟩
theorem products_grow (a b c : Nat) (h : a ≤ b) : a * c < b * c + 3 := by
  have := Nat.mul_le_mul_right c h; omega
theorem fold_counts (l : List Bool) (a : Nat) : l.foldl (fun n _ => n + 2) a = a + 2 * l.length := by
  induction l generalizing a <;> grind
theorem min_and_max (a b : Int) : min a b + max a b = a + b := by omega
