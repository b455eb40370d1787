theorem linear_system (x y : Nat) (h : 2 * x + y = 17) (g : x + 3 * y = 21) : x = 6 := by omega
theorem remainder_of_sum (n : Nat) (h : n % 7 = 5) : (3 * n + 4) % 7 = 5 := by omega
theorem last_digit : 7 ^ 23 % 10 = 3 := by decide
theorem common_divisor : Nat.gcd 1071 462 = 21 := by decide
theorem square_of_sum (a b : Int) : (a + b) * (a + b) = a * a + 2 * a * b + b * b := by grind
theorem contrapose (p q : Prop) (h : p → q) (g : ¬q) : ¬p := fun x => g (h x)
theorem and_over_or (p q r : Prop) : p ∧ (q ∨ r) ↔ (p ∧ q) ∨ (p ∧ r) := by grind
theorem reversed_length (a b : List Nat) : (a ++ b).reverse.length = b.length + a.length := by simp
theorem some_root : ∃ n : Nat, n * n = 49 := ⟨7, rfl⟩
theorem some_between (n : Nat) : ∃ m, n < m ∧ m < n + 2 := ⟨n + 1, by omega⟩
theorem square_mod_four (n : Nat) : n * n % 4 < 2 := by
  rw [Nat.mul_mod]; have := Nat.mod_lt n (show 4 > 0 by decide); generalize n % 4 = r at *
  revert r; decide
theorem small_root (n : Nat) (h : n < 12) (g : n * n = 81) : n = 9 := by revert n; decide
theorem below_power (n : Nat) : 2 * n < 3 ^ n + 1 := by induction n <;> grind
theorem power_mod (n : Nat) : 4 ^ n % 3 = 1 := by induction n <;> omega
theorem gauss (f : Nat → Nat) (z : f 0 = 0) (s : ∀ n, f (n + 1) = f n + n + 1) (n : Nat) :
    2 * f n = n * (n + 1) := by induction n <;> grind
theorem third_term (f : Nat → Nat) (z : f 0 = 2) (s : ∀ n, f (n + 1) = 3 * f n + 1) : f 3 = 67 := by
  simp [*]
theorem doubled_sum (l : List Nat) : (l.map (2 * ·)).sum = 2 * l.sum := by induction l <;> grind
theorem divides_sum (a b c : Nat) (h : a ∣ b) : a ∣ b * c + a := by
  obtain ⟨k, rfl⟩ := h; exact ⟨k * c + 1, by grind⟩
theorem exclusive_or (a b : Bool) : (a != b) = ((a || b) && !(a && b)) := by revert a b; decide
theorem same_function : (fun n : Nat => n + n) = fun n => 2 * n := by funext n; omega
theorem cancels (f g : Nat → Nat) (h : ∀ x, g (f x) = x) (a b : Nat) (e : f a = f b) : a = b := by
  rw [← h a, e, h]
theorem squares_grow (a b : Nat) (h : a ≤ b) : a * a ≤ b * b + 1 := by
  have := Nat.mul_le_mul h h; omega
theorem fold_adds (l : List Nat) (a : Nat) : l.foldl (· + ·) a = a + l.sum := by
  induction l generalizing a <;> grind
theorem bounded_max (a b c : Int) (h : a ≤ c) (g : b ≤ c) : max a b ≤ c := by omega
