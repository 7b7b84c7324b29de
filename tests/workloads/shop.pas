{ A method with a routine nested in it. }
program Shop;
{$mode objfpc}

type
  TTill = class
    procedure Ring(Count: Int64);
  end;

var
  Sink: Int64;

procedure TTill.Ring(Count: Int64);
  procedure AddUp;
  begin
    Sink := Sink + Count;
  end;
begin
  AddUp;
end;

begin
  TTill.Create.Ring(ParamCount);
end.
