(* An operator and a function. *)
let[@inline never] ( +! ) a b = Sys.opaque_identity (a + b)
let[@inline never] ring_up n = (n +! 1) * 2
let () = ignore (ring_up (Array.length Sys.argv))
