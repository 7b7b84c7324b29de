-- A name with a prime, which GHC splits into a wrapper and a worker.
module Main (main, sumTo') where

{-# NOINLINE sumTo' #-}
sumTo' :: Int -> Int -> Int
sumTo' total 0 = total
sumTo' total n = sumTo' (total * 3 + n) (n - 1)

main :: IO ()
main = print (sumTo' 0 9)
