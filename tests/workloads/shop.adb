--  A nested package with an operator and two overloads.
procedure Shop is
   Sink : Integer := 0;
   pragma Volatile (Sink);
   package Till is
      type Coin is record
         Value : Integer;
      end record;
      function "+" (A, B : Coin) return Coin;
      procedure Ring (N : Integer);
      procedure Ring (C : Coin);
   end Till;
   package body Till is
      function "+" (A, B : Coin) return Coin is (Value => A.Value + B.Value);
      procedure Ring (N : Integer) is begin Sink := N; end Ring;
      procedure Ring (C : Coin) is begin Sink := C.Value; end Ring;
   end Till;
   use Till;
begin
   Ring (1);
   Ring (Coin'(Value => Sink) + Coin'(Value => 2));
end Shop;
